sprat_library(stream USES sprat_compose sprat_data)
