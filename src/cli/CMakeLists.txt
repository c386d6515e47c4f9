find_package(CLI11 REQUIRED)

add_library(sprat_cli STATIC parser.cpp program.cpp terminal.cpp)
target_link_libraries(sprat_cli PUBLIC sprat_driver PRIVATE CLI11::CLI11)
target_compile_definitions(sprat_cli PRIVATE SPRAT_VERSION="${PROJECT_VERSION}")
# Optimizing CLI11 takes far longer than it could ever save.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(sprat main.cpp)
target_link_libraries(sprat PRIVATE sprat_allocator sprat_cli)
