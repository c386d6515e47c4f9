# Objects, so that the shared library holds them all.
add_library(sprat_api OBJECT handles.cpp job.cpp)
target_include_directories(sprat_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sprat_api PUBLIC sprat_driver sprat_passes sprat_execute sprat_data)
