/* Integers of any width up to 32 bits, so that one kernel serves them all. */
#pragma once
#include <stdint.h>

#define SPRAT_STORED_I8 0
#define SPRAT_STORED_U8 1
#define SPRAT_STORED_I16 2
#define SPRAT_STORED_U16 3
#define SPRAT_STORED_I32 4

static inline int32_t sprat_load_stored(const void* data, int32_t format, int32_t index) {
  switch (format) {
    case SPRAT_STORED_I8: return ((const int8_t*)data)[index];
    case SPRAT_STORED_U8: return ((const uint8_t*)data)[index];
    case SPRAT_STORED_I16: return ((const int16_t*)data)[index];
    case SPRAT_STORED_U16: return ((const uint16_t*)data)[index];
    default: return ((const int32_t*)data)[index];
  }
}

static inline void sprat_put_stored(void* data, int32_t format, int32_t index, int32_t value) {
  if (format <= SPRAT_STORED_U8) {
    ((uint8_t*)data)[index] = (uint8_t)value;
  } else if (format <= SPRAT_STORED_U16) {
    ((uint16_t*)data)[index] = (uint16_t)value;
  } else {
    ((int32_t*)data)[index] = value;
  }
}
