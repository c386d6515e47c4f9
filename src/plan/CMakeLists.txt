sprat_library(plan USES sprat_support HOT placement.cpp stage.cpp)
