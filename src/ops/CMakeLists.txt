sprat_library(ops USES sprat_ir)
