#include "ir/strided_view.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/axes.h"
#include "support/streamed.h"

namespace sprat {
namespace {

constexpr int64_t kCacheLineBytes = 64;

// One axis of a copy, with its steps in bytes.
struct CopyAxis {
  int64_t size;
  int64_t from;
  int64_t to;
};

// A square with a cache line for each side. The one that lies `ahead` columns further on is fetched meanwhile.
template <int64_t kWidth>
void turn_square(const uint8_t* from, int64_t from_step, uint8_t* to, int64_t to_step, int64_t ahead) {
  constexpr int64_t kSide = kCacheLineBytes / kWidth;
  uint8_t square[kSide][kCacheLineBytes];
  for (int64_t line = 0; line < kSide; ++line) {
    __builtin_prefetch(from + (line + ahead) * from_step, 0, 2);
    std::memcpy(square[line], from + line * from_step, kCacheLineBytes);
  }
  for (int64_t i = 0; i < kSide; ++i, to += to_step) {
    __builtin_prefetch(to + ahead * kWidth, 1, 2);
#pragma GCC unroll 16
    for (int64_t line = 0; line < kSide; ++line) std::memcpy(to + line * kWidth, &square[line][i * kWidth], kWidth);
  }
}

// `down` is dense in the source, and `across` in the result.
template <int64_t kWidth>
void copy_turned(const uint8_t* from, uint8_t* to, CopyAxis down, CopyAxis across) {
  constexpr int64_t kSide = kCacheLineBytes / kWidth;
  for (int64_t column = 0; column < across.size; column += kSide, from += kSide * across.from, to += kCacheLineBytes) {
    const int64_t columns = std::min(kSide, across.size - column);
    const int64_t ahead = column + 2 * kSide <= across.size ? kSide : 0;
    int64_t row = 0;
    for (; columns == kSide && row + kSide <= down.size; row += kSide) {
      turn_square<kWidth>(from + row * kWidth, across.from, to + row * down.to, down.to, ahead);
    }
    for (; row < down.size; ++row) {
      for (int64_t i = 0; i < columns; ++i) {
        std::memcpy(to + row * down.to + i * kWidth, from + i * across.from + row * kWidth, kWidth);
      }
    }
  }
}

void copy_axes(const uint8_t* from, uint8_t* to, std::span<const CopyAxis> axes, int64_t width) {
  if (axes.empty() || (axes.size() == 1 && axes[0].from == width && axes[0].to == width)) {
    std::memcpy(to, from, (axes.empty() ? 1 : axes[0].size) * width);
    return;
  }
  if (axes.size() == 2 && axes[0].from == width && axes[1].to == width) {
    if (width == 1) return copy_turned<1>(from, to, axes[0], axes[1]);
    if (width == 2) return copy_turned<2>(from, to, axes[0], axes[1]);
    if (width == 4) return copy_turned<4>(from, to, axes[0], axes[1]);
  }
  for (int64_t i = 0; i < axes[0].size; ++i) {
    copy_axes(from + i * axes[0].from, to + i * axes[0].to, axes.subspan(1), width);
  }
}

void copy_box(const uint8_t* from, uint8_t* to, std::vector<CopyAxis> axes, int64_t width) {
  // The source's dense axis goes next to the result's.
  if (!axes.empty())
    std::stable_partition(axes.begin(), axes.end() - 1, [&](auto& axis) { return axis.from != width; });
  copy_axes(from, to, axes, width);
}

// Reads the stretches of deferred content that a box touches, and changes its steps to suit them.
std::vector<uint8_t> fetch_box(const Bytes& from, int64_t start, std::vector<CopyAxis>& axes, int64_t width) {
  constexpr int64_t kMostWaste = 4;
  std::vector<CopyAxis*> inner_first;
  for (CopyAxis& axis : axes) inner_first.push_back(&axis);
  std::ranges::stable_sort(inner_first, {}, &CopyAxis::from);

  int64_t stretch = width, wanted = width;
  Ints starts = {start};
  for (CopyAxis* axis : inner_first) {
    const int64_t longer = stretch + (axis->size - 1) * axis->from;
    wanted *= axis->size;
    const int64_t count = std::ssize(starts);
    if (count == 1 && longer <= kMostWaste * wanted) {
      stretch = longer;
      continue;
    }
    for (int64_t i = count; i < count * axis->size; ++i) starts.push_back(starts[i - count] + axis->from);
    axis->from = count * stretch;
  }
  std::vector<uint8_t> fetched(starts.size() * stretch);
  for (size_t i = 0; i < starts.size(); ++i) from.read(starts[i], stretch, &fetched[i * stretch]);
  return fetched;
}

// Without axes of size 1, and with those that follow each other in the source as one.
StridedView with_fewest_axes(const StridedView& view) {
  StridedView merged = {.offset = view.offset};
  for (size_t axis = 0; axis < view.sizes.size(); ++axis) {
    if (view.sizes[axis] == 1) continue;
    if (merged.sizes.empty() || merged.strides.back() != view.sizes[axis] * view.strides[axis]) {
      merged.sizes.push_back(1);
      merged.strides.emplace_back();
    }
    merged.sizes.back() *= view.sizes[axis];
    merged.strides.back() = view.strides[axis];
  }
  return merged.sizes.empty() ? StridedView{{1}, {1}, view.offset} : merged;
}

// One view for `outer` of `inner`. There is one if no step of `outer` runs over the end of an axis of `inner`.
std::optional<StridedView> view_of_view(const StridedView& outer, const StridedView& inner) {
  StridedView whole = {outer.sizes, Ints(outer.sizes.size()), inner.offset};
  const Ints dense = strides_of(inner.sizes);
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    const auto index_in = [&](int64_t place) { return place / dense[axis] % inner.sizes[axis]; };
    int64_t highest = index_in(outer.offset);
    whole.offset += highest * inner.strides[axis];
    for (size_t i = 0; i < outer.sizes.size(); ++i) {
      highest += (outer.sizes[i] - 1) * index_in(outer.strides[i]);
      whole.strides[i] += index_in(outer.strides[i]) * inner.strides[axis];
    }
    if (highest >= inner.sizes[axis]) return std::nullopt;
  }
  return whole;
}

class ViewedElements : public Bytes::Source {
 public:
  ViewedElements(Bytes from, int64_t width, StridedView view)
      : from_(std::move(from)), width_(width), view_(std::move(view)) {
    const std::shared_ptr<const Source> source = from_.source();
    const auto* inner = dynamic_cast<const ViewedElements*>(source.get());
    if (const auto whole = inner && inner->width_ == width ? view_of_view(view_, inner->view_) : std::nullopt) {
      from_ = inner->from_;
      view_ = *whole;
    }
    view_ = with_fewest_axes(view_);
    dense_ = strides_of(view_.sizes);
  }

  // A range is a few boxes: the rest of a row, then of a plane, whole planes, and down again.
  void make(size_t first, size_t count, uint8_t* out) const override {
    for (auto next = static_cast<int64_t>(first), end = next + static_cast<int64_t>(count); next < end;) {
      size_t axis = 0;
      while (next % dense_[axis] != 0 || dense_[axis] > end - next) ++axis;
      const int64_t left_in_axis = view_.sizes[axis] - next / dense_[axis] % view_.sizes[axis];
      const int64_t rows = std::min((end - next) / dense_[axis], left_in_axis);
      make_box(next, axis, rows, out);
      next += rows * dense_[axis];
      out += rows * dense_[axis] * width_;
    }
  }

 private:
  void make_box(int64_t first, size_t outermost, int64_t rows, uint8_t* out) const {
    int64_t start = view_.offset * width_;
    std::vector<CopyAxis> axes;
    for (size_t axis = 0; axis < dense_.size(); ++axis) {
      start += first / dense_[axis] % view_.sizes[axis] * view_.strides[axis] * width_;
      const int64_t size = axis < outermost ? 1 : axis == outermost ? rows : view_.sizes[axis];
      if (size > 1) axes.push_back({size, view_.strides[axis] * width_, dense_[axis] * width_});
    }
    if (from_.source() == nullptr) return copy_box(from_.data() + start, out, std::move(axes), width_);
    const std::vector<uint8_t> fetched = fetch_box(from_, start, axes, width_);
    copy_box(fetched.data(), out, std::move(axes), width_);
  }

  Bytes from_;
  int64_t width_;
  StridedView view_;
  Ints dense_;
};

}  // namespace

Bytes viewed_bytes(const Bytes& from, size_t width, const StridedView& view) {
  const auto count = static_cast<size_t>(product(view.sizes));
  if (count == 0) return Bytes::allocate(0);
  const Bytes bytes = Bytes::deferred(count, width, std::make_shared<ViewedElements>(from, width, view));
  return bytes.size() < kLeastDeferredBytes ? bytes.slice(0, bytes.size()) : bytes;
}

}  // namespace sprat
