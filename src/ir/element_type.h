#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace sprat {

// Narrower integers are held one to a byte, with their range in the Quantization; writers pack them.
enum class ElementType : uint8_t { F32, F16, BF16, F64, I8, U8, I16, U16, I32, U32, I64, U64, Bool };

std::span<const std::string_view> enum_names(ElementType);
std::string_view to_string(ElementType element);
std::optional<ElementType> parse_element_type(std::string_view name);

size_t size_of(ElementType element);
bool is_float(ElementType element);
// False for Bool.
bool is_integer(ElementType element);
// For integers and Bool. U64 stops at the highest int64_t.
int64_t lowest_of(ElementType element);
int64_t highest_of(ElementType element);

template <class T>
inline constexpr ElementType kElementTypeOf = T::kIsNotAnElementType;
template <>
inline constexpr ElementType kElementTypeOf<float> = ElementType::F32;
template <>
inline constexpr ElementType kElementTypeOf<double> = ElementType::F64;
template <>
inline constexpr ElementType kElementTypeOf<int8_t> = ElementType::I8;
template <>
inline constexpr ElementType kElementTypeOf<uint8_t> = ElementType::U8;
template <>
inline constexpr ElementType kElementTypeOf<int16_t> = ElementType::I16;
template <>
inline constexpr ElementType kElementTypeOf<uint16_t> = ElementType::U16;
template <>
inline constexpr ElementType kElementTypeOf<int32_t> = ElementType::I32;
template <>
inline constexpr ElementType kElementTypeOf<uint32_t> = ElementType::U32;
template <>
inline constexpr ElementType kElementTypeOf<int64_t> = ElementType::I64;
template <>
inline constexpr ElementType kElementTypeOf<uint64_t> = ElementType::U64;

}  // namespace sprat
