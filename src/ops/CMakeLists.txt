sprat_library(ops USES sprat_ir HOT
  indexing.cpp
  lowering.cpp
  pool.cpp
  resize.cpp
  weighted_sums.cpp
)
