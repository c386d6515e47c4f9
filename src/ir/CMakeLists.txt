sprat_library(ir USES sprat_support HOT tensor.cpp)
