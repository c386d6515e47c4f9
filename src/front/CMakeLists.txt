sprat_library(front USES sprat_ops)
