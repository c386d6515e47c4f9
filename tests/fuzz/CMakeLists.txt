function(sprat_fuzz_library name)
  add_library(sprat_fuzz_${name} STATIC ${name}.cpp)
  target_include_directories(sprat_fuzz_${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(sprat_fuzz_${name} PUBLIC ${ARGN})
endfunction()

sprat_fuzz_library(harness sprat_ir)
sprat_fuzz_library(models sprat_fuzz_harness sprat_passes sprat_pt2 sprat_onnx sprat_tflite sprat_c)
sprat_fuzz_library(samples sprat_fuzz_harness sprat_data)
sprat_fuzz_library(text sprat_fuzz_harness sprat_quantize)
add_library(sprat_fuzz_mutator OBJECT mutator.cpp)
# The mutator's own branches are no coverage.
target_compile_options(sprat_fuzz_mutator PRIVATE $<$<BOOL:${SPRAT_FUZZ}>:-fno-sanitize=all>)

add_executable(test_fuzz regressions_test.cpp)
target_link_libraries(test_fuzz PRIVATE sprat_fuzz_models sprat_fuzz_samples sprat_fuzz_text GTest::gtest_main)
add_test(NAME fuzz COMMAND test_fuzz --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

function(sprat_fuzzer name library)
  add_executable(fuzz_${name} $<TARGET_OBJECTS:sprat_fuzz_mutator>)
  target_link_libraries(fuzz_${name} PRIVATE sprat_fuzz_${library})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--undefined=sprat_fuzz_${name}
                      LINKER:--defsym=LLVMFuzzerTestOneInput=sprat_fuzz_${name})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

if(SPRAT_FUZZ)
  add_custom_target(fuzzers)
  sprat_fuzzer(pt2 models)
  sprat_fuzzer(onnx models)
  sprat_fuzzer(tflite models)
  sprat_fuzzer(samples samples)
  sprat_fuzzer(text text)
endif()
