sprat_library(ops USES sprat_ir HOT
  indexing.cpp
  binary.cpp
  conversion.cpp
  kernel_records.cpp
  lowering.cpp
  normalize.cpp
  quantized_unary.cpp
  ranking.cpp
  reduce.cpp
  softmax.cpp
  unary.cpp
  pool.cpp
  recurrent_lowering.cpp
  resize.cpp
  signal.cpp
  weighted_sums.cpp
)

file(GLOB_RECURSE runtime_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/*.h)
set(runtime_text ${CMAKE_CURRENT_BINARY_DIR}/runtime_text.cpp)
add_custom_command(
  OUTPUT ${runtime_text}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/runtime -DOUTPUT=${runtime_text}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedRuntime.cmake
  DEPENDS ${runtime_headers} ${PROJECT_SOURCE_DIR}/cmake/EmbedRuntime.cmake
  VERBATIM)
target_sources(sprat_ops PRIVATE ${runtime_text})
set_source_files_properties(${runtime_text} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
