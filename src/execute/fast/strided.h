#pragma once

#include "ir/fields.h"

namespace sprat {

// Counts through a shape in row-major order, and gives the offsets that go with each place in two arrays.
class StridedWalk {
 public:
  struct Axis {
    int64_t size = 1;
    Pair strides = {0, 0};
  };

  // Axes of size 1 are dropped, and neighbours that step evenly are merged.
  explicit StridedWalk(std::span<const Axis> axes);
  static StridedWalk broadcasting(const Ints& result, const Ints& a, const Ints& b);
  // The same over the axes before the last two, with offsets that count matrices.
  static StridedWalk over_matrices(const Ints& result, const Ints& a, const Ints& b);

  const std::vector<Axis>& axes() const { return axes_; }
  int64_t count() const;
  Pair offsets(int64_t index) const {
    Pair at = {0, 0};
    for (size_t axis = axes_.size(); axis-- > 0;) {
      const int64_t place = axis == 0 ? index : index % axes_[axis].size;
      at = {at[0] + place * axes_[axis].strides[0], at[1] + place * axes_[axis].strides[1]};
      if (axis > 0) index /= axes_[axis].size;
    }
    return at;
  }
  // Removes an axis, so that an inner loop can take it. Past the end it gives one of size 1.
  Axis take(size_t axis);
  Axis take_last() { return take(axes_.size() - 1); }

 private:
  std::vector<Axis> axes_;
};

// Copies elements from the first offsets of a walk to the second.
class StridedCopy {
 public:
  static StridedCopy transposing(const Type& input, const Ints& order);
  // Into a dense array of these sizes.
  StridedCopy(const Ints& sizes, const Ints& source_strides, size_t element_bytes);

  void run(const void* from, void* to) const;

 private:
  template <class T>
  void copy(const T* from, T* to) const;

  StridedWalk outer_;
  StridedWalk::Axis rows_;
  StridedWalk::Axis columns_;
  size_t element_bytes_;
};

}  // namespace sprat
