find_path(RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)

sprat_library(pt2 USES sprat_compose HOT exported.cpp)
target_include_directories(sprat_pt2 SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # RapidJSON 1.1.0 has a template that is never used and cannot compile, which Clang 19 would reject on sight.
  target_compile_options(sprat_pt2 PRIVATE -fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20)
endif()
