#pragma once

#include "ir/fields.h"
#include "ir/tensor.h"

namespace sprat {

// Reads the words and literals of the text form. Every call skips spaces and comments first, and throws Malformed.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text) : text_(text) {}

  bool at_end();
  bool sees(std::string_view sign);
  bool take(std::string_view sign);
  void expect(std::string_view sign);
  // Letters, digits, '_' and '.'. May be empty.
  std::string_view next_word();
  bool take_word(std::string_view word);
  // A word, or text in quotes.
  std::string name();

  // Reads items, with commas between them, up to and including `close`.
  template <class ReadItem>
  void list_until(std::string_view close, const ReadItem& read_item) {
    if (take(close)) return;
    do {
      read_item();
    } while (take(","));
    expect(close);
  }

  // Every recursive reader goes through this, which bounds the depth.
  template <class Read>
  auto nested(const Read& read) {
    descend();
    auto result = read();
    --depth_;
    return result;
  }

  bool sees_type() { return parse_element_type(next_word()).has_value(); }
  // With no shape given, it has rank 0 and `has_shape` becomes false.
  Type type(bool* has_shape = nullptr);
  Tensor tensor();
  void read_into(const Field& field);

  int64_t line() const;

 private:
  void descend();
  void skip_space();
  template <class Number>
  Number number();
  Ints integers();
  Dim dim();
  Dim dim_term();
  Dim dim_factor();
  Shape shape();
  Quantization quantization();
  Tensor random_tensor(const Type& type);
  uint8_t choice(std::span<const std::string_view> names);

  std::string_view text_;
  size_t place_ = 0;
  int depth_ = 0;
};

}  // namespace sprat
