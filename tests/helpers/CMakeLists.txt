add_library(sprat_test_helpers STATIC graphs.cpp)
target_include_directories(sprat_test_helpers PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sprat_test_helpers PUBLIC sprat_ops sprat_execute GTest::gtest)

add_library(sprat_test_rewrites STATIC rewrites.cpp)
target_link_libraries(sprat_test_rewrites PUBLIC sprat_test_helpers sprat_passes)
