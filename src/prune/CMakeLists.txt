sprat_library(prune USES sprat_quantize PRIVATE sprat_passes HOT importance.cpp linear_fit.cpp)
