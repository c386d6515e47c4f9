# sprat_library(NAME [USES public libraries...] [PRIVATE private libraries...] [HOT sources...])
#
# Makes the library sprat_NAME from every .cpp file in and below the current folder. HOT sources hold inner loops, and
# are optimized even in a debug build.
function(sprat_library name)
  cmake_parse_arguments(arg "" "" "USES;PRIVATE;HOT" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(sprat_${name} STATIC ${sources})
  target_include_directories(sprat_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(sprat_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(CMAKE_BUILD_TYPE STREQUAL "Debug")
    set_source_files_properties(${arg_HOT} PROPERTIES COMPILE_OPTIONS -O2)
  endif()
endfunction()

# sprat_test(NAME libraries...)
#
# Makes the GoogleTest program test_NAME from every .cpp file in and below the current folder.
function(sprat_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gtest_main)
  # Test bodies are long to optimize and short to run.
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# sprat_embed(TARGET NAME files...)
#
# Gives the target `extern const char NAME[]`, the text of the files one after another.
function(sprat_embed target name)
  set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedText.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}_embedded.cpp)
  add_custom_command(OUTPUT ${output} COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DNAME=${name} -DOUTPUT=${output} -P ${script}
                     DEPENDS ${ARGN} ${script} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
