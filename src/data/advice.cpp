#include "data/advice.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

// Whether the last axes of `sizes`, taken in this order, are those of `input`.
bool ends_fit(const Ints& sizes, const Shape& input, const Ints& order) {
  const size_t count = order.size();
  if (sizes.size() < count || input.size() < count) return false;
  for (size_t i = 0; i < count; ++i) {
    if (!may_be_equal(sizes[sizes.size() - count + order[i]], input[input.size() - count + i])) return false;
  }
  return true;
}

// Whether the model starts by doing something other than weighing its input, and so may well scale it by itself.
bool may_scale_itself(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    const std::string_view name = use.user->op_name();
    if (name == "transpose" || name == "reshape" || name == "pad") return may_scale_itself(*use.user->results()[0]);
    return name != "conv" && name != "fully_connected";
  });
}

}  // namespace

std::string shape_hint(const Ints& sizes, const Shape& input) {
  if (input.size() >= 3 && !ends_fit(sizes, input, {0, 1, 2})) {
    if (ends_fit(sizes, input, {2, 0, 1})) {
      return "the data seems to be NHWC, and the input NCHW; save np.moveaxis(data, -1, -3) instead";
    }
    if (ends_fit(sizes, input, {1, 2, 0})) {
      return "the data seems to be NCHW, and the input NHWC; save np.moveaxis(data, -3, -1) instead";
    }
    for (const int axis : {-3, -1}) {
      Ints longer = sizes;
      if (sizes.size() >= 2) longer.insert(longer.end() + axis + 1, 1);
      if (ends_fit(longer, input, {0, 1, 2})) {
        return fmt::format("the data has no axis for channels; save np.expand_dims(data, {}) instead", axis);
      }
    }
  }
  return "give the input's shape, or that with a first axis that counts samples";
}

void advise_on_scale(const Tensor& sample, DataKind kind, const Value& input, Notes& notes) {
  const Type& type = input.type();
  const bool is_stored_form = sample.type().element == type.element && !is_float(type.element);
  if (is_stored_form || type.element == ElementType::Bool || sample.type().element_count() == 0) return;
  if (type.is_quantized() && (!type.quantization->per_tensor() || !is_float(sample.type().element))) return;
  const std::vector<float> values = sample.to_reals();
  const auto [least, most] = std::ranges::minmax(values);
  const bool are_whole = std::ranges::all_of(values, [](float value) { return value == std::round(value); });
  const bool seem_pixels = kind == DataKind::RawPicture || (kind == DataKind::Array && type.rank() >= 3 && are_whole);
  const bool are_bytes = seem_pixels && least >= 0 && most > 16 && most <= 255;
  const std::string name = printable(input.name());
  const std::string_view remedy = kind == DataKind::RawPicture ? "add --std 255" : "divide them by 255";

  if (is_float(type.element)) {
    if (!are_bytes || may_scale_itself(input)) return;
    notes.note(fmt::format("'{}' gets pixels of 0..255; if the model takes 0..1, {}", name, remedy));
    return;
  }
  const double scale = type.is_quantized() ? type.scale() : 1, zero = type.is_quantized() ? type.zero_point() : 0;
  const double low = scale * (static_cast<double>(type.lowest()) - zero);
  const double high = scale * (static_cast<double>(type.highest()) - zero);
  // Calibrated ranges are meant to clip a little.
  const double slack = type.is_quantized() ? high - low : 0;
  const bool is_clipped = least < low - slack || most > high + slack;
  const bool is_flattened = !are_whole && most > least && most - least <= 2 * scale;
  if (!is_clipped && !is_flattened) return;
  std::string text =
      fmt::format("'{}' takes {:.3g}..{:.3g}, but the first sample spans {:.3g}..{:.3g}", name, low, high, least, most);
  if (are_bytes && kind == DataKind::RawPicture) {
    // Maps 0..255 onto the input's range.
    const double deviation = 255 / (high - low);
    text += fmt::format("; for pixels of 0..255, try --mean {:.4g} --std {:.4g}", 0 - low * deviation, deviation);
  } else if (are_bytes) {
    text += "; scale these pixels of 0..255 as in training";
  }
  notes.warn(std::move(text));
}

}  // namespace sprat
