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
  picture.cpp
  pool.cpp
  recurrent_lowering.cpp
  resize.cpp
  signal.cpp
  sound_features.cpp
  weighted_sums.cpp
)

file(GLOB_RECURSE runtime_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/*.h)
sprat_embed(sprat_ops kRuntimeText ${runtime_headers})
