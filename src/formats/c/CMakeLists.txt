sprat_library(c USES sprat_ops PRIVATE sprat_plan HOT source.cpp int8_kernels.cpp int8_layer.cpp)
sprat_embed(sprat_c kCodeSizesText sizes/libraries.txt sizes/pieces.txt sizes/routines.txt)
