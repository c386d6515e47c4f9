#include "ir/text_scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <random>

#include "support/error.h"

namespace sprat {

void TextScanner::descend() {
  constexpr int kDeepest = 100;
  if (++depth_ > kDeepest) unsupported("the text nests deeper than the limit of {}", kDeepest);
}

void TextScanner::skip_space() {
  while (place_ < text_.size()) {
    if (std::isspace(static_cast<unsigned char>(text_[place_])) != 0) {
      ++place_;
    } else if (text_.substr(place_, 3) == "// ") {  // without the space, it divides sizes
      place_ = std::min(text_.find('\n', place_), text_.size());
    } else {
      return;
    }
  }
}

int64_t TextScanner::line() const { return 1 + std::ranges::count(text_.substr(0, place_), '\n'); }

bool TextScanner::at_end() {
  skip_space();
  return place_ == text_.size();
}

bool TextScanner::sees(std::string_view sign) {
  skip_space();
  return text_.substr(place_).starts_with(sign);
}

bool TextScanner::take(std::string_view sign) {
  if (!sees(sign)) return false;
  place_ += sign.size();
  return true;
}

void TextScanner::expect(std::string_view sign) {
  if (!take(sign)) malformed("expected '{}' before '{}'", sign, text_.substr(place_, 12));
}

std::string_view TextScanner::next_word() {
  skip_space();
  const auto is_letter = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  size_t end = place_;
  while (end < text_.size() && is_letter(text_[end])) ++end;
  return text_.substr(place_, end - place_);
}

bool TextScanner::take_word(std::string_view word) { return next_word() == word && take(word); }

std::string TextScanner::name() {
  if (!take("\"")) {
    std::string word(next_word());
    if (word.empty()) malformed("expected a name before '{}'", text_.substr(place_, 12));
    place_ += word.size();
    return word;
  }
  std::string text;
  while (place_ < text_.size() && text_[place_] != '"') {
    uint8_t letter = text_[place_++];
    if (letter == '\\' && place_ + 3 <= text_.size()) {
      std::from_chars(text_.data() + place_ + 1, text_.data() + place_ + 3, letter, 16);
      place_ += 3;
    }
    text += static_cast<char>(letter);
  }
  expect("\"");
  return text;
}

template <class Number>
Number TextScanner::number() {
  skip_space();
  Number value = 0;
  const auto [end, failure] = std::from_chars(text_.data() + place_, text_.data() + text_.size(), value);
  if (failure != std::errc()) malformed("expected a number before '{}'", text_.substr(place_, 12));
  place_ = end - text_.data();
  return value;
}

Ints TextScanner::integers() {
  Ints numbers;
  expect("[");
  list_until("]", [&] { numbers.push_back(number<int64_t>()); });
  return numbers;
}

Dim TextScanner::dim() {
  Dim sum = dim_term();
  while (sees("+") || sees("-")) {
    take("+");
    sum = sum + dim_term();
  }
  return sum;
}

Dim TextScanner::dim_term() {
  Dim term = dim_factor();
  while (sees("*") || sees("//")) {
    const bool multiplies = take("*");
    if (!multiplies) expect("//");
    term = multiplies ? term * dim_factor() : floor_divide(term, dim_factor());
  }
  return term;
}

Dim TextScanner::dim_factor() {
  if (take("?")) return Dim::unknown();
  if (take("-")) return Dim(0) - nested([&] { return dim_factor(); });
  if (take("(")) {
    const Dim inner = nested([&] { return dim(); });
    expect(")");
    return inner;
  }
  const std::string_view word = next_word();
  if (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) != 0) return number<int64_t>();
  return Dim::symbol(name());
}

Shape TextScanner::shape() {
  Shape dims;
  expect("[");
  list_until("]", [&] { dims.push_back(dim()); });
  return dims;
}

Quantization TextScanner::quantization() {
  Quantization parameters;
  list_until(">", [&] {
    if (take_word("bits")) {
      parameters.bits = number<int64_t>();
    } else if (take_word("axis")) {
      parameters.axis = number<int64_t>();
    } else if (take_word("block")) {
      parameters.block_size = number<int64_t>();
    } else {
      parameters.scales.push_back(number<float>());
      parameters.zero_points.push_back(take(":") ? number<int64_t>() : 0);
    }
  });
  return parameters;
}

Type TextScanner::type(bool* has_shape) {
  const std::string word = name();
  const std::optional<ElementType> element = parse_element_type(word);
  if (!element) malformed("'{}' is not an element type", word);
  Type read = {*element};
  const bool shaped = has_shape == nullptr || sees("[");
  if (shaped) read.shape = shape();
  if (take("<")) read.quantization = std::make_shared<const Quantization>(quantization());
  if (shaped) read.validate();
  if (has_shape != nullptr) *has_shape = shaped;
  return read;
}

Tensor TextScanner::tensor() {
  constexpr int64_t kMostElements = 1 << 24;
  const Type read = type();
  if (read.element_count() > kMostElements) unsupported("a constant in text has over {} elements", kMostElements);
  if (take_word("random")) return random_tensor(read);
  const auto elements = [&]<class Number>(std::vector<Number> numbers) {
    expect("{");
    list_until("}", [&] { numbers.push_back(number<Number>()); });
    if (numbers.size() == 1) numbers.resize(read.element_count(), Number(numbers[0]));
    if (std::ssize(numbers) != read.element_count())
      malformed("{} is given {} elements", read.to_string(), numbers.size());
    return numbers;
  };
  if (read.element == ElementType::F64) return Tensor::of(read.shape, elements(std::vector<double>()));
  if (is_float(read.element)) return Tensor::from_reals(read, elements(std::vector<float>()));
  return Tensor::from_ints(read, elements(Ints()));
}

// With no range given: -1 to 1 for floats, and for integers the stored values that both they and a byte can hold.
Tensor TextScanner::random_tensor(const Type& type) {
  expect("(");
  std::mt19937 engine(number<uint32_t>());
  const bool has_range = take(",");
  const bool draws_reals = has_range || is_float(type.element);
  double low = draws_reals ? -1 : static_cast<double>(std::max<int64_t>(type.lowest(), -127));
  double high = draws_reals ? 1 : static_cast<double>(std::min<int64_t>(type.highest(), low < 0 ? 127 : 255));
  if (has_range) {
    low = number<double>();
    expect(",");
    high = number<double>();
  }
  expect(")");
  std::vector<float> values(type.element_count());
  for (float& value : values) value = static_cast<float>(low + (high - low) * std::ldexp(engine(), -32));
  if (draws_reals) return Tensor::from_reals(type, values);
  return Tensor::from_reals(type.with_element(type.element), values).reinterpreted(type);
}

uint8_t TextScanner::choice(std::span<const std::string_view> names) {
  const std::string word = name();
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) malformed("'{}' is not among this field's choices", word);
  return static_cast<uint8_t>(found - names.begin());
}

void TextScanner::read_into(const Field& field) {
  const auto read = [&]<class Pointer>(Pointer pointer) {
    using Kind = std::remove_pointer_t<Pointer>;
    if constexpr (std::is_same_v<Kind, EnumField>) {
      *pointer.value = choice(pointer.names);
    } else if constexpr (std::is_same_v<Kind, Layout>) {
      *pointer = static_cast<Layout>(choice(enum_names(Layout{})));
    } else if constexpr (std::is_same_v<Kind, bool>) {
      *pointer = choice(std::array<std::string_view, 2>{"false", "true"}) != 0;
    } else if constexpr (std::is_arithmetic_v<Kind>) {
      *pointer = number<Kind>();
    } else if constexpr (std::is_same_v<Kind, std::string>) {
      *pointer = name();
    } else if constexpr (std::is_same_v<Kind, Ints>) {
      *pointer = integers();
    } else if constexpr (std::is_same_v<Kind, Pair>) {
      const Ints numbers = integers();
      if (numbers.size() != 2) malformed("'{}' takes two numbers", field.name);
      *pointer = {numbers[0], numbers[1]};
    } else if constexpr (std::is_same_v<Kind, Dim>) {
      *pointer = dim();
    } else if constexpr (std::is_same_v<Kind, Shape>) {
      *pointer = shape();
    } else if constexpr (std::is_same_v<Kind, Activation>) {
      expect("[");
      pointer->low = number<float>();
      expect(",");
      pointer->high = number<float>();
      expect("]");
    } else {
      expect("[");
      list_until("]", [&] { pointer->push_back(type()); });
    }
  };
  std::visit(read, field.pointer);
}

}  // namespace sprat
