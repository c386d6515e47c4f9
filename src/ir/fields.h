#pragma once

#include <array>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "ir/type.h"

// The kinds of field that attributes are made of. Printing, parsing, equality and hashing follow from a FieldList.

namespace sprat {

// Height, then width.
using Pair = std::array<int64_t, 2>;

// Where the channels of a rank-4 value are: NHWC or NCHW.
enum class Layout : uint8_t { ChannelsLast, ChannelsFirst };
std::span<const std::string_view> enum_names(Layout);

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The real range that an operator clamps its result to.
struct Activation {
  float low = -kInfinity;
  float high = kInfinity;

  bool is_none() const { return *this == Activation{}; }
  friend bool operator==(const Activation&, const Activation&) = default;
};

// An enum has uint8_t values counting from 0, and an enum_names overload that spells them.
struct EnumField {
  uint8_t* value;
  std::span<const std::string_view> names;
};

struct Field {
  std::string_view name;
  std::variant<bool*, int64_t*, float*, double*, std::string*, Ints*, Pair*, Dim*, Shape*, Activation*, Layout*,
               std::vector<Type>*, EnumField>
      pointer;
};

class FieldList {
 public:
  // `names` is "a, b, c". A member that has fields of its own adds those in its place.
  template <class... Members>
  void add(std::string_view names, Members&... members) {
    (add_one(next_name(names), members), ...);
    static_cast<void>(names);
  }

  std::vector<Field> fields;

 private:
  static std::string_view next_name(std::string_view& names);

  template <class Member>
  void add_one(std::string_view name, Member& member) {
    if constexpr (requires { member.list_fields(*this); }) {
      member.list_fields(*this);
    } else if constexpr (std::is_enum_v<Member> && !std::is_same_v<Member, Layout>) {
      fields.push_back({name, EnumField{reinterpret_cast<uint8_t*>(&member), enum_names(member)}});
    } else {
      fields.push_back({name, &member});
    }
  }
};

// A field's value as text: equal exactly when the values are.
std::string to_string(const Field& field);

#define SPRAT_FIELDS(...) \
  void list_fields(::sprat::FieldList& list) { list.add(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); }

// Makes a plain struct the attributes of an operator, whose source file defines kOperator.
#define SPRAT_OPERATOR(...)                 \
  static const ::sprat::Operator kOperator; \
  SPRAT_FIELDS(__VA_ARGS__)

}  // namespace sprat
