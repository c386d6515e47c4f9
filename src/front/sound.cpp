#include "front/sound.h"

#include <algorithm>

#include "front/splice.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/sound_tables.h"
#include "support/checked_math.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

struct FeatureLayout {
  Dim batch = 1;
  int64_t frames = 1;
  bool features_first = false;
};

// Sizes of 1 aside, the input is [frames, features], [features, frames], or one of those flattened.
FeatureLayout feature_layout(const Value& input, int64_t features, std::optional<bool> features_first) {
  const Shape& shape = input.shape();
  const bool has_batch =
      shape.size() > 1 && (may_be_equal(shape[0], 1) || std::ssize(shape) - std::ranges::count(shape, Dim(1)) > 2);
  Ints sizes;
  for (const Dim& size : std::span(shape).subspan(has_batch ? 1 : 0)) {
    if (!size.is_number()) {
      throw Error(ErrorKind::Usage, fmt::format("the input {} has an open size", to_string(shape)),
                  "fix it with --input-shape");
    }
    if (size != Dim(1)) sizes.push_back(size.number());
  }
  const Dim batch = has_batch ? shape[0] : 1;
  sizes.resize(std::max<size_t>(sizes.size(), 1), 1);
  if (sizes.size() == 1 && sizes[0] % features == 0)
    return {batch, sizes[0] / features, features_first.value_or(false)};
  if (sizes.size() == 2) {
    if (!features_first && sizes[0] == features && sizes[1] == features) {
      throw Error(ErrorKind::Usage, fmt::format("either axis of the input {} may be time", to_string(shape)),
                  "set features_first to true or false");
    }
    const bool is_first = features_first.value_or(sizes[0] == features);
    if (sizes[is_first ? 0 : 1] == features) return {batch, sizes[is_first ? 1 : 0], is_first};
  }
  usage_error("{} for each frame do not suit the input '{}', which is {}", counted(features, "feature"),
              printable(input.name()), to_string(shape));
}

int64_t sample_count(const SoundSettings& settings, int64_t frames) {
  const Frames& cut = settings.frames;
  const int64_t least = checked_int32((frames - 1) * cut.hop + cut.length - cut.before - cut.after);
  const int64_t samples = settings.samples.value_or(std::max(least, cut.reflect ? cut.before + 1 : 1));
  if (samples < least || samples >= least + cut.hop) {
    usage_error("the model takes {}, which need from {} to {} samples, not {}", counted(frames, "frame"), least,
                least + cut.hop - 1, samples);
  }
  return samples;
}

void warn_of_empty_bands(const SoundFeatures& op, Notes& notes) {
  const std::vector<double> matrix = mel_matrix(op);
  int64_t empty = 0;
  for (int64_t band = 0; band < op.bands; ++band) {
    empty += std::ranges::max(std::span(matrix).subspan(band * op.bins(), op.bins())) > 0 ? 0 : 1;
  }
  if (empty > 0) notes.warn(fmt::format("no bin of the FFT falls in {}", counted(empty, "mel band")));
}

}  // namespace

void add_sound_front_end(Graph& graph, Value& input, SoundSettings settings, Notes& notes) {
  const Type wanted = input.type();
  if (!is_float(wanted.element) && !wanted.is_quantized())
    usage_error("the input '{}' takes plain integers, not features", printable(input.name()));
  const FeatureLayout layout = feature_layout(input, settings.features.features(), settings.features_first);
  const std::optional<Type> storage = quantized_storage(input);
  SoundFeatures& features = settings.features;
  if (storage && features.arithmetic == Arithmetic::Automatic) features.arithmetic = Arithmetic::Fixed;

  const Type pcm = {ElementType::I16, {layout.batch, sample_count(settings, layout.frames)}};
  splice_before(graph, input, pcm, "sound", [&](Builder& b) {
    Value* frames = b.add(settings.frames, {&input});
    Value* x =
        features.arithmetic == Arithmetic::Fixed ? b.add_as(*storage, features, {frames}) : b.add(features, {frames});
    if (wanted.is_quantized() && !x->type().is_quantized()) x = b.add_as(wanted, Quantize{}, {x});
    return build::reshape(b, layout.features_first ? build::swap_axes(b, x, 1, 2) : x, wanted.shape);
  });
  warn_of_empty_bands(features, notes);
}

}  // namespace sprat
