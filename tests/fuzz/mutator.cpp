// Blind changes to JSON or protobuf seldom parse, so half of all mutations change one number or word and keep the rest
// well formed.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <random>
#include <string>
#include <string_view>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

using Random = std::minstd_rand;

int64_t awkward_number(Random& random) {
  constexpr int64_t kEdges[] = {255, 65536, 1 << 24, 1 << 30, INT32_MAX, INT32_MIN, 1LL << 32, INT64_MAX, INT64_MIN};
  return random() % 3 == 0 ? kEdges[random() % std::size(kEdges)] : static_cast<int64_t>(random() % 12) - 3;
}

// The start and length of some run of these characters.
std::pair<size_t, size_t> some_run(const std::string& text, std::string_view characters, Random& random) {
  const size_t inside = text.find_first_of(characters, random() % text.size());
  if (inside == std::string::npos) return {0, 0};
  const size_t start = text.find_last_not_of(characters, inside) + 1;
  return {start, std::min(text.find_first_not_of(characters, inside), text.size()) - start};
}

void change_token(std::string& text, Random& random) {
  constexpr std::string_view kWord = "abcdefghijklmnopqrstuvwxyz_0123456789";
  const bool is_number = random() % 4 != 0;
  const auto [start, length] = some_run(text, is_number ? "-0123456789" : kWord, random);
  const auto [other, other_length] = some_run(text, kWord, random);
  text.replace(start, length, is_number ? std::to_string(awkward_number(random)) : text.substr(other, other_length));
}

void change_aligned_word(std::string& bytes, Random& random) {
  const auto word = static_cast<uint32_t>(awkward_number(random));
  std::memcpy(&bytes[random() % (bytes.size() / 4) * 4], &word, 4);
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t number = 0;
  for (int shift = 0; !rest.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    number |= uint64_t{byte & 127U} << shift;
    if (byte < 128) break;
  }
  return number;
}

// Changes, drops or doubles one field in `odds`. Gives nothing if this is not a protobuf message.
std::optional<std::string> with_changed_fields(std::string_view rest, size_t odds, Random& random, int depth = 0) {
  constexpr uint64_t kVarint = 0, kDelimited = 2, kFixed32 = 5;
  std::string message;
  while (!rest.empty()) {
    const uint64_t key = take_varint(rest), kind = key & 7;
    const bool is_picked = random() % odds == 0, keeps_count = random() % 3 != 0;
    if (key < 8 || depth > 20 || (kind != kVarint && kind != kDelimited && kind != kFixed32)) return std::nullopt;
    const uint64_t number = kind == kFixed32 ? 4 : take_varint(rest);
    std::string field = varint(key);
    if (kind == kVarint) {
      field += varint(is_picked ? awkward_number(random) : number);
    } else {
      if (number > rest.size()) return std::nullopt;
      std::string content(rest.substr(0, number));
      rest.remove_prefix(number);
      if (kind == kDelimited) content = with_changed_fields(content, odds, random, depth + 1).value_or(content);
      // Raw data of 64-bit integers, such as a shape.
      if (is_picked && !content.empty() && content.size() % 8 == 0) {
        const int64_t element = awkward_number(random);
        std::memcpy(&content[random() % (content.size() / 8) * 8], &element, 8);
      }
      field += (kind == kDelimited ? varint(content.size()) : "") + content;
    }
    for (size_t copies = is_picked && !keeps_count ? random() % 2 * 2 : 1; copies > 0; --copies) message += field;
  }
  return message;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Random random(seed);
  if (size < 8 || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string input(data, data + size);
  if (input.compare(4, 4, "TFL3") == 0 || input.compare(4, 4, "CIR0") == 0) {
    change_aligned_word(input, random);
  } else if (input[0] == '\x08') {
    input = with_changed_fields(input, size / 6, random).value_or(input);
  } else {
    change_token(input, random);
  }
  return input.copy(reinterpret_cast<char*>(data), most);
}
