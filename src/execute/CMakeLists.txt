find_package(hwy REQUIRED)

sprat_library(execute USES sprat_ops PRIVATE hwy::hwy
              HOT buffers.cpp noise.cpp fast/convolution.cpp fast/dense.cpp fast/elementwise.cpp fast/loops.cpp
                  fast/movement.cpp fast/patches.cpp fast/spatial.cpp fast/tiles.cpp fast/winograd.cpp)
if(NOT SPRAT_SANITIZE)
  set_property(SOURCE fast/loops.cpp APPEND PROPERTY COMPILE_OPTIONS -O3 -fno-trapping-math -fno-math-errno)
endif()
# Highway includes these once for each instruction set, which a unity batch cannot do.
set_source_files_properties(fast/loops.cpp fast/tiles.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
