sprat_library(report USES sprat_support)
