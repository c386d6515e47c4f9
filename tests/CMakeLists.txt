find_package(GTest REQUIRED)

foreach(folder helpers ${SPRAT_FOLDERS} fuzz)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
