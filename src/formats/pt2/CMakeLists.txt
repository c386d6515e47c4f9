find_path(RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)

sprat_library(pt2 USES sprat_compose HOT exported.cpp)
target_include_directories(sprat_pt2 SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
