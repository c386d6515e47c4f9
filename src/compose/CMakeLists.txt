sprat_library(compose USES sprat_ops)
