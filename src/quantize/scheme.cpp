#include "quantize/scheme.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace sprat {

std::span<const Scheme> all_schemes() {
  using enum ElementType;
  using enum Scheme::Kind;
  static constexpr Scheme kSchemes[] = {
      {"int8", "int8 activations, and int8 weights with a scale for each channel", Integer, I8, I8, false, "int16x8"},
      {"uint8", "uint8 activations and weights, with one scale for each tensor", Integer, U8, U8, false, "int16x8"},
      {"int16x8", "int16 activations and int8 weights", Integer, I16, I8, false, "int8"},
      {"int16", "int16 activations and weights", Integer, I16, I16, false, "int8"},
      {"pow2-int8", "int8 with scales that are powers of two", Integer, I8, I8, true, "pow2-int16"},
      {"pow2-int16", "int16 with scales that are powers of two", Integer, I16, I16, true, "pow2-int8"},
      {"int8-dynamic", "int8 weights; activations are quantized at run time", Dynamic, F32, I8},
      {"int8-weights", "int8 weights and float arithmetic", Weights, F32, I8},
      {"int4-weights", "packed int4 weights and float arithmetic", Weights, F32, I8, false, "", 4},
      {"mxint8", "Circle's MXINT8 for the weights and inputs of products", Microscaled, F32, F32, false, "", 8},
      {"mxfp4", "Circle's MXFP4 for the weights and inputs of products", Microscaled, F32, F32, false, "", 4},
      {"float16", "float16 weights and float arithmetic", Weights, F32, F16},
      {"bfloat16", "bfloat16 weights and float arithmetic", Weights, F32, BF16},
  };
  return kSchemes;
}

const Scheme& float_scheme() {
  static constexpr Scheme kFloat = {"float", "as it is"};
  return kFloat;
}

const Scheme& find_scheme(std::string_view name) {
  if (name == float_scheme().name) return float_scheme();
  std::vector<std::string> names;
  for (const Scheme& scheme : all_schemes()) {
    if (scheme.name == name) return scheme;
    names.emplace_back(scheme.name);
  }
  throw Error(ErrorKind::Usage, fmt::format("'{}' is not a scheme", printable(name)),
              "the schemes are: " + join(names) + ", and float for none");
}

IntegerRange range_of(const Storage& storage) {
  const int64_t count = int64_t{1} << storage.bits;
  return lowest_of(storage.element) < 0 ? IntegerRange{-count / 2, count / 2 - 1} : IntegerRange{0, count - 1};
}

Storage storage_for(const IntegerRange& range) {
  using enum ElementType;
  for (int64_t bits = 4; bits <= 16; ++bits) {
    const Storage storage = {range.low < 0 ? (bits <= 8 ? I8 : I16) : (bits <= 8 ? U8 : U16), bits};
    if (range_of(storage).low <= range.low && range.high <= range_of(storage).high) return storage;
  }
  unsupported("the integers from {} to {} need more than 16 bits", range.low, range.high);
}

bool needs_float_between(const Type& from, const Type& to) {
  return std::min(from.element, to.element) == ElementType::U8 &&
         std::max(from.element, to.element) == ElementType::I16;
}

float power_of_two_above(float scale) {
  int exponent = 0;
  return std::frexp(scale, &exponent) == 0.5F ? scale : std::ldexp(1.0F, exponent);
}

Type activation_storage(const Scheme& scheme, Interval interval) {
  // Products of two scales must stay far from the smallest float.
  constexpr float kLeastWidth = 1e-9F;
  interval = interval.joined({});
  if (interval.width() < kLeastWidth) interval = {0, interval.width() == 0 ? 1 : kLeastWidth};
  const auto low = static_cast<double>(lowest_of(scheme.activations)),
             high = static_cast<double>(highest_of(scheme.activations));
  if (scheme.power_of_two) {
    const auto scale = static_cast<float>(interval.magnitude() / -low);
    return Type{}.with_quantization(scheme.activations, power_of_two_above(scale), 0);
  }
  if (scheme.is_symmetric())
    return Type{}.with_quantization(scheme.activations, static_cast<float>(interval.magnitude() / high), 0);
  const double scale = (static_cast<double>(interval.high) - interval.low) / (high - low);
  return Type{}.with_quantization(scheme.activations, static_cast<float>(scale),
                                  std::llround(low - interval.low / scale));
}

Type fixed_storage(const Scheme& scheme, Interval interval) {
  const auto low = static_cast<float>(lowest_of(scheme.activations));
  if (scheme.activations == ElementType::I16)
    return Type{}.with_quantization(scheme.activations, interval.magnitude() / -low, 0);
  const float scale = interval.width() / 256;
  const int64_t zero_point =
      std::min<int64_t>(std::llround(low - interval.low / scale), highest_of(scheme.activations));
  return Type{}.with_quantization(scheme.activations, scale, zero_point);
}

Interval interval_of(const Type& storage) {
  return {storage.scale() * static_cast<float>(storage.lowest() - storage.zero_point()),
          storage.scale() * static_cast<float>(storage.highest() - storage.zero_point())};
}

}  // namespace sprat
