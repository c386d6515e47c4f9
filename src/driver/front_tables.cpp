#include "driver/front_tables.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/npy.h"
#include "driver/recipe_options.h"
#include "front/anchors.h"
#include "front/detection.h"
#include "front/picture.h"
#include "front/sound.h"
#include "front/splice.h"
#include "support/about_file.h"
#include "support/file.h"

namespace sprat {
namespace {

template <class Enum>
Enum named_value(const TableReader& table, std::string_view key, Enum fallback) {
  const std::span<const std::string_view> names = enum_names(fallback);
  return static_cast<Enum>(table.choice(key, {names.begin(), names.end()}).value_or(static_cast<size_t>(fallback)));
}

// It is required if there is no fallback.
int64_t size_of_key(const TableReader& table, std::string_view key, std::optional<int64_t> fallback = {}) {
  constexpr int64_t kLargest = 1 << 24;
  if (!fallback) table.require(key);
  const std::optional<int64_t> size = table.count(key);
  if (size && (*size < 1 || *size > kLargest)) table.refuse(key, fmt::format("must be from 1 to {}", kLargest));
  return size.value_or(fallback.value_or(0));
}

float real_of_key(const TableReader& table, std::string_view key, double fallback, double least, double most) {
  const double real = table.real(key).value_or(fallback);
  if (!(real >= least && real <= most)) table.refuse(key, fmt::format("must be from {:g} to {:g}", least, most));
  return static_cast<float>(real);
}

// `count` of them, or any number for 0.
std::vector<double> reals_of_key(const TableReader& table, std::string_view key, std::vector<double> fallback,
                                 size_t count, double least) {
  constexpr double kLargest = 1e9;
  if (!table.has(key)) return fallback;
  std::vector<double> reals = table.reals(key);
  if (reals.empty() || (count > 0 && reals.size() != count))
    table.refuse(key, count > 0 ? fmt::format("must be {} numbers", count) : "is empty");
  if (!std::ranges::all_of(reals, [&](double real) { return real >= least && real <= kLargest; }))
    table.refuse(key, fmt::format("must be from {:g} to {:g}", least, kLargest));
  return reals;
}

constexpr double kLeastPositive = 1e-6;

void refuse_keys(const TableReader& table, std::initializer_list<std::string_view> keys, std::string_view problem) {
  for (const std::string_view key : keys) {
    if (table.has(key)) table.refuse(key, problem);
  }
}

bool may_use_integers(const TableReader& table) {
  return table.choice("arithmetic", {"auto", "float"}).value_or(0) == 0;
}

// Whatever is wrong while the graph is changed is the table's fault, not the model's.
template <class Change>
void change_graph(Model& model, const RecipeTable& table, const Change& change) {
  if (model.graphs.size() > 1)
    throw Error(ErrorKind::Usage, "the model has several signatures", "pick one with --signature");
  try {
    change(model.main());
  } catch (const Error& error) {
    const ErrorKind kind = error.kind() == ErrorKind::Malformed ? ErrorKind::Usage : error.kind();
    throw Error(kind, error.what(), error.hint()).within(fmt::format("[{}] at line {}", table.name, table.line));
  }
}

enum class Convention : uint8_t { Tensorflow, Librosa, Torchaudio };

void read_framing(const TableReader& table, Convention convention, SoundSettings& settings) {
  const bool is_tensorflow = convention == Convention::Tensorflow;
  SoundFeatures& features = settings.features;
  const int64_t length = features.window_length = size_of_key(table, "window_length");
  features.fft_size =
      size_of_key(table, "fft_size", is_tensorflow ? static_cast<int64_t>(std::bit_ceil<uint64_t>(length)) : length);
  if (features.fft_size < length) table.refuse("fft_size", "must be at least window_length");
  features.window = named_value(table, "window", WindowShape::Hann);
  // TensorFlow's windows of odd length are symmetric, whatever is asked for.
  features.symmetric = table.flag("symmetric_window").value_or(is_tensorflow && length % 2 == 1);
  // The conventions' own paddings stand in the same order as they do.
  const size_t padding =
      table.choice("padding", {"none", "zeros", "reflect"}).value_or(static_cast<size_t>(convention));
  const int64_t frame = is_tensorflow ? length : features.fft_size, pad = padding > 0 ? frame / 2 : 0;
  settings.frames = {
      frame, size_of_key(table, "hop"), pad, pad, padding == 2, real_of_key(table, "pre_emphasis", 0, 0, 1)};
}

void read_mel_bank(const TableReader& table, Convention convention, SoundFeatures& features) {
  if (!table.has("mel_bands")) return refuse_keys(table, {"mel_range", "mel_scale", "mel_norm"}, "needs mel_bands");
  const bool is_tensorflow = convention == Convention::Tensorflow, is_librosa = convention == Convention::Librosa;
  features.bands = size_of_key(table, "mel_bands");
  const std::vector<double> whole = {0, static_cast<double>(features.sample_rate) / 2};
  const std::vector<double> range =
      reals_of_key(table, "mel_range", is_tensorflow ? std::vector<double>{125, 3800} : whole, 2, 0);
  features.low_hertz = static_cast<float>(range[0]);
  features.high_hertz = static_cast<float>(range[1]);
  features.mel_scale = named_value(table, "mel_scale", is_librosa ? MelScale::Slaney : MelScale::Htk);
  features.unit_area = table.choice("mel_norm", {"none", "slaney"}).value_or(is_librosa ? 1 : 0) == 1;
  features.straight_in_mels = is_tensorflow;
}

void read_logarithm(const TableReader& table, Convention convention, SoundFeatures& features) {
  constexpr double kLargest = 1e9;
  const bool is_tensorflow = convention == Convention::Tensorflow;
  const Logarithm usual = is_tensorflow ? Logarithm::Natural : Logarithm::Decibels;
  features.log = named_value(table, "log", table.has("mfcc") ? usual : Logarithm::None);
  if (features.log == Logarithm::None) return refuse_keys(table, {"log_offset", "log_floor", "mfcc"}, "needs a log");
  const bool is_given = table.has("log_offset") || table.has("log_floor"),
             is_natural = features.log == Logarithm::Natural;
  const double least = features.power || convention == Convention::Torchaudio ? 1e-10 : 1e-5;
  features.log_offset = real_of_key(table, "log_offset", !is_given && is_natural ? 1e-6 : 0, 0, kLargest);
  features.log_floor = real_of_key(table, "log_floor", !is_given && !is_natural ? least : 0, 0, kLargest);
  features.coefficients = size_of_key(table, "mfcc", 0);
  features.orthonormal = !is_tensorflow;
}

TableReader picture_reader(const RecipeTable& table) {
  return {table, {"input", "format", "size", "resize", "model_order", "mean", "std"}};
}

DetectBoxes read_suppression(const TableReader& table, DetectBoxes op) {
  constexpr double kLargest = std::numeric_limits<float>::infinity();
  op.score_threshold = real_of_key(table, "score_threshold", op.score_threshold, -kLargest, kLargest);
  op.iou_threshold = real_of_key(table, "iou_threshold", op.iou_threshold, 0, 1);
  op.max_detections = size_of_key(table, "max_detections", op.max_detections);
  op.per_class = table.flag("per_class").value_or(op.per_class);
  op.detections_per_class = size_of_key(table, "max_per_class", std::max<int64_t>(op.detections_per_class, 1));
  if (!op.per_class) refuse_keys(table, {"max_per_class"}, "needs per_class = true");
  const std::vector<double> scales =
      reals_of_key(table, "box_scales", {op.y_scale, op.x_scale, op.height_scale, op.width_scale}, 4, kLeastPositive);
  op.y_scale = static_cast<float>(scales[0]);
  op.x_scale = static_cast<float>(scales[1]);
  op.height_scale = static_cast<float>(scales[2]);
  op.width_scale = static_cast<float>(scales[3]);
  op.linear_sizes = table.choice("box_sizes", {"exponential", "linear"}).value_or(0) == 1;
  op.quantizable = may_use_integers(table);
  return op;
}

Tensor read_anchor_file(const TableReader& table) {
  const std::string path = table.text("anchors");
  const Bytes file = map_file(path);
  const Tensor given = about_file(path, [&] { return read_npy(file); });
  const std::vector<float> numbers = given.to_reals();
  const Shape& shape = given.type().shape;
  if (numbers.empty() || shape.empty() || shape.back() != Dim(4) ||
      !std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); })) {
    table.refuse("anchors", "must hold rows of four finite numbers: centre y, centre x, height and width");
  }
  return Tensor::of({std::ssize(numbers) / 4, 4}, numbers);
}

std::optional<Tensor> read_anchors(const TableReader& table, const Graph& graph) {
  if (!table.has("anchor_strides")) {
    refuse_keys(table, {"anchor_scales", "anchor_ratios", "anchor_reduced_first"}, "needs anchor_strides");
    return table.has("anchors") ? std::optional(read_anchor_file(table)) : std::nullopt;
  }
  refuse_keys(table, {"anchors"}, "cannot go with anchor_strides");
  AnchorSettings settings = {table.counts("anchor_strides")};
  if (settings.strides.empty() || std::ranges::min(settings.strides) < 1 ||
      std::ranges::max(settings.strides) > INT32_MAX)
    table.refuse("anchor_strides", "must be one or more positive numbers");
  const std::vector<double> scales =
      reals_of_key(table, "anchor_scales", {settings.scales[0], settings.scales[1]}, 2, kLeastPositive);
  settings.scales = {scales[0], scales[1]};
  settings.ratios = reals_of_key(table, "anchor_ratios", settings.ratios, 0, kLeastPositive);
  settings.reduced_first = table.flag("anchor_reduced_first").value_or(settings.reduced_first);
  if (graph.input_ports().empty()) table.refuse("anchor_strides", "needs a model that takes a picture");
  return generate_anchors(settings, picture_size(*graph.inputs()[0]));
}

RawDetector read_raw_detector(const TableReader& table, const std::optional<Tensor>& anchors) {
  for (const std::string_view key : {"boxes", "scores", "score_function", "background"}) table.require(key);
  if (!anchors) table.refuse("anchors", "or anchor_strides must be given");
  return {table.text("boxes"),
          table.text("scores"),
          *anchors,
          static_cast<ScoreFunction>(table.choice("score_function", {"none", "sigmoid", "softmax"}).value_or(0)),
          table.flag("background").value_or(false),
          table.choice("box_order", {"yxhw", "xywh"}).value_or(0) == 1};
}

}  // namespace

void apply_sound_table(Model& model, const RecipeTable& source, Notes& notes) {
  const TableReader table(
      source, {"input",         "convention", "sample_rate",    "samples",          "pre_emphasis", "padding",
               "window_length", "hop",        "window",         "symmetric_window", "fft_size",     "spectrum",
               "mel_bands",     "mel_range",  "mel_scale",      "mel_norm",         "log",          "log_offset",
               "log_floor",     "mfcc",       "features_first", "arithmetic"});
  table.require("convention");
  const auto convention =
      static_cast<Convention>(table.choice("convention", {"tensorflow", "librosa", "torchaudio"}).value_or(0));
  SoundSettings settings = {.features_first = table.flag("features_first")};
  if (table.has("samples")) settings.samples = size_of_key(table, "samples");
  SoundFeatures& features = settings.features;
  features.sample_rate = size_of_key(table, "sample_rate");
  features.power =
      table.choice("spectrum", {"magnitude", "power"}).value_or(convention == Convention::Tensorflow ? 0 : 1) == 1;
  features.arithmetic = may_use_integers(table) ? Arithmetic::Automatic : Arithmetic::Float;
  read_framing(table, convention, settings);
  read_mel_bank(table, convention, features);
  read_logarithm(table, convention, features);
  change_graph(model, source, [&](Graph& graph) {
    add_sound_front_end(graph, input_named(graph, table.text("input")), settings, notes);
  });
}

void apply_picture_table(Model& model, const RecipeTable& source, Notes& notes) {
  const TableReader table = picture_reader(source);
  const std::vector<double> mean = reals_of_key(table, "mean", {0}, 0, -1e9),
                            deviation = reals_of_key(table, "std", {1}, 0, kLeastPositive);
  PictureSettings settings = {.camera = named_value(table, "format", PixelFormat::Rgb),
                              .model_is_bgr = table.choice("model_order", {"rgb", "bgr"}).value_or(0) == 1,
                              .bilinear = table.choice("resize", {"bilinear", "nearest"}).value_or(0) == 0,
                              .mean = {mean.begin(), mean.end()},
                              .deviation = {deviation.begin(), deviation.end()}};
  if (table.has("size")) {
    const Ints size = table.counts("size");
    if (size.size() != 2 || std::ranges::min(size) < 1) table.refuse("size", "must be a height and a width");
    settings.size = {size[0], size[1]};
  }
  change_graph(model, source, [&](Graph& graph) {
    add_picture_front_end(graph, input_named(graph, table.text("input")), settings, notes);
  });
}

void apply_detection_table(Model& model, const RecipeTable& source, Notes& /*notes*/) {
  const TableReader table(
      source, {"boxes", "scores", "score_function", "background", "box_order", "box_scales", "box_sizes", "anchors",
               "anchor_strides", "anchor_scales", "anchor_ratios", "anchor_reduced_first", "score_threshold",
               "iou_threshold", "max_detections", "per_class", "max_per_class", "arithmetic"});
  const std::optional<Tensor> anchors = read_anchors(table, model.main());
  if (Node* node = find_post_process(model.main())) {
    refuse_keys(table, {"boxes", "scores", "score_function", "background", "box_order"},
                "is for models without a post-process, and this one has its own");
    const DetectBoxes op = read_suppression(table, node->as<DetectBoxes>());
    return change_graph(model, source, [&](Graph& graph) { change_post_process(graph, *node, op, anchors); });
  }
  const RawDetector detector = read_raw_detector(table, anchors);
  const DetectBoxes op = read_suppression(table, {.score_threshold = 0.5F});
  change_graph(model, source, [&](Graph& graph) { add_post_process(graph, detector, op); });
}

std::optional<bool> has_bgr_camera(const Recipe& recipe) {
  const auto table = std::ranges::find(recipe.tables, "picture", &RecipeTable::name);
  if (table == recipe.tables.end()) return std::nullopt;
  return named_value(picture_reader(*table), "format", PixelFormat::Rgb) == PixelFormat::Bgr;
}

}  // namespace sprat
