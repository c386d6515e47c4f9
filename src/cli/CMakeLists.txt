find_package(CLI11 REQUIRED)

add_executable(sprat main.cpp parser.cpp terminal.cpp)
target_link_libraries(sprat PRIVATE sprat_driver CLI11::CLI11)
target_compile_definitions(sprat PRIVATE SPRAT_VERSION="${PROJECT_VERSION}")
# Optimizing CLI11 takes far longer than it could ever save.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
install(TARGETS sprat)
