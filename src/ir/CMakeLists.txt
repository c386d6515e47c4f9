sprat_library(ir USES sprat_support HOT strided_view.cpp tensor.cpp)
