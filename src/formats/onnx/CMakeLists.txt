find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

sprat_library(onnx USES sprat_compose)
target_include_directories(sprat_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
