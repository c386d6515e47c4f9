#include "support/streamed.h"

#include <algorithm>
#include <string>

namespace sprat {
namespace {

Bytes part_of(const Bytes& bytes, size_t offset, size_t size) {
  if (bytes.source() == nullptr) return bytes.slice(offset, size);
  Bytes part = Bytes::allocate(size);
  bytes.read(offset, size, const_cast<uint8_t*>(part.data()));
  return part;
}

}  // namespace

bool all_parts(const Bytes& bytes, size_t unit, const std::function<bool(size_t, const Bytes&)>& visit) {
  // Parts start small, since most questions are settled by the first.
  constexpr size_t kFirstPart = 256, kLargestPart = 4 << 20;
  for (size_t offset = 0, wanted = kFirstPart; offset < bytes.size(); wanted = std::min(wanted * 16, kLargestPart)) {
    const size_t size = std::min(std::max(wanted / unit * unit, unit), bytes.size() - offset);
    if (!visit(offset, part_of(bytes, offset, size))) return false;
    offset += size;
  }
  return true;
}

const void* identity_of(const Bytes& bytes) {
  const std::shared_ptr<const Bytes::Source> source = bytes.source();
  return source != nullptr ? static_cast<const void*>(source.get()) : bytes.data();
}

size_t ContentHash::operator()(const Bytes& bytes) const {
  if (bytes.size() < kLeastDeferredBytes) return std::hash<std::string_view>()(bytes.text());
  constexpr size_t kSamples = 16, kSampleBytes = 64;
  std::string samples(kSamples * kSampleBytes, '\0');
  for (size_t i = 0; i < kSamples; ++i) {
    bytes.read((bytes.size() - kSampleBytes) * i / (kSamples - 1), kSampleBytes, &samples[i * kSampleBytes]);
  }
  return std::hash<std::string>()(samples) + bytes.size();
}

bool SameContent::operator()(const Bytes& a, const Bytes& b) const {
  if (a.size() != b.size()) return false;
  if (identity_of(a) == identity_of(b)) return true;
  if (a.size() < kLeastDeferredBytes) return a.text() == b.text();
  return all_parts(
      a, 1, [&](size_t offset, const Bytes& part) { return part.text() == part_of(b, offset, part.size()).text(); });
}

}  // namespace sprat
