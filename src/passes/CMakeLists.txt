sprat_library(passes USES sprat_ops sprat_targets PRIVATE sprat_execute sprat_compose HOT constants.cpp layout/min_cut.cpp)
