sprat_library(driver USES sprat_quantize sprat_stream sprat_report sprat_support
              PRIVATE sprat_front sprat_passes sprat_prune sprat_execute sprat_data sprat_pt2 sprat_onnx sprat_tflite sprat_c)
