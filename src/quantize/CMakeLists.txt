find_package(tomlplusplus REQUIRED)

sprat_library(quantize USES sprat_data sprat_execute sprat_targets PRIVATE tomlplusplus::tomlplusplus
              HOT channel_ties.cpp compensate.cpp input_moments.cpp palette.cpp smooth.cpp
                  equalize.cpp layer_errors.cpp layer_examples.cpp layer_fit.cpp matrix.cpp narrow_weights.cpp observers.cpp regression.cpp
                  rounding.cpp statistics.cpp varied_samples.cpp weights.cpp)
if(NOT SPRAT_SANITIZE)
  set_property(SOURCE narrow_weights.cpp regression.cpp rounding.cpp APPEND PROPERTY COMPILE_OPTIONS -O3 -fno-trapping-math)
endif()
