sprat_library(targets USES sprat_ops)
