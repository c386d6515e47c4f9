#include "ir/element_type.h"

#include <algorithm>
#include <array>

namespace sprat {
namespace {

enum class Kind : uint8_t { Float, Integer, Truth };

struct ElementFacts {
  std::string_view name;
  size_t size;
  Kind kind;
  int64_t lowest = 0;
  int64_t highest = 0;
};

constexpr ElementFacts kElementFacts[] = {
    {"f32", 4, Kind::Float},
    {"f16", 2, Kind::Float},
    {"bf16", 2, Kind::Float},
    {"f64", 8, Kind::Float},
    {"i8", 1, Kind::Integer, INT8_MIN, INT8_MAX},
    {"u8", 1, Kind::Integer, 0, UINT8_MAX},
    {"i16", 2, Kind::Integer, INT16_MIN, INT16_MAX},
    {"u16", 2, Kind::Integer, 0, UINT16_MAX},
    {"i32", 4, Kind::Integer, INT32_MIN, INT32_MAX},
    {"u32", 4, Kind::Integer, 0, UINT32_MAX},
    {"i64", 8, Kind::Integer, INT64_MIN, INT64_MAX},
    {"u64", 8, Kind::Integer, 0, INT64_MAX},
    {"bool", 1, Kind::Truth, 0, 1},
};

constexpr auto kElementNames = [] {
  std::array<std::string_view, std::size(kElementFacts)> names;
  std::ranges::transform(kElementFacts, names.begin(), &ElementFacts::name);
  return names;
}();

const ElementFacts& facts_of(ElementType element) { return kElementFacts[static_cast<size_t>(element)]; }

}  // namespace

std::span<const std::string_view> enum_names(ElementType /*element*/) { return kElementNames; }

std::string_view to_string(ElementType element) { return facts_of(element).name; }

std::optional<ElementType> parse_element_type(std::string_view name) {
  const auto found = std::ranges::find(kElementNames, name);
  if (found == kElementNames.end()) return std::nullopt;
  return static_cast<ElementType>(found - kElementNames.begin());
}

size_t size_of(ElementType element) { return facts_of(element).size; }
bool is_float(ElementType element) { return facts_of(element).kind == Kind::Float; }
bool is_integer(ElementType element) { return facts_of(element).kind == Kind::Integer; }
int64_t lowest_of(ElementType element) { return facts_of(element).lowest; }
int64_t highest_of(ElementType element) { return facts_of(element).highest; }

}  // namespace sprat
