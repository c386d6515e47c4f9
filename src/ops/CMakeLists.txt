sprat_library(ops USES sprat_ir HOT
  lowering.cpp
)
