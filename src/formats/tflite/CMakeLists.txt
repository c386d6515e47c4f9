find_program(SPRAT_FLATC flatc REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/schema_generated.h ${CMAKE_CURRENT_BINARY_DIR}/schema_bfbs_generated.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${SPRAT_FLATC} --cpp --scoped-enums --binary --schema --bfbs-gen-embed --no-warnings
          -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/file/schema.fbs
  DEPENDS file/schema.fbs
  VERBATIM)

sprat_library(tflite USES sprat_compose sprat_targets PRIVATE sprat_plan flatbuffers)
target_sources(sprat_tflite PRIVATE ${generated})
target_include_directories(sprat_tflite SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
