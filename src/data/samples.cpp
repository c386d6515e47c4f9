#include "data/samples.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>

#include "data/advice.h"
#include "data/front_ends.h"
#include "data/media.h"
#include "data/npy.h"
#include "data/sample_file.h"
#include "support/about_file.h"
#include "support/text.h"
#include "support/zip.h"

namespace sprat {
namespace {

bool sizes_fit(std::span<const int64_t> sizes, std::span<const Dim> shape) {
  return std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(),
                    [](int64_t size, const Dim& dim) { return may_be_equal(size, dim); });
}

// Whether `sizes` is the input without its batch axis.
bool fits_one_of_batch(std::span<const int64_t> sizes, const Shape& shape) {
  return !shape.empty() && may_be_equal(shape[0], 1) && sizes_fit(sizes, std::span(shape).subspan(1));
}

[[noreturn]] void refuse_shape(const Ints& sizes, const Value& input) {
  throw Error(ErrorKind::Usage,
              fmt::format("an array of shape [{}] does not suit the input '{}', which is {}", join(sizes),
                          printable(input.name()), to_string(input.shape())),
              shape_hint(sizes, input.shape()));
}

// One input's share of the samples.
struct InputColumn {
  InputColumn(NpyArray source, const Value& value) : array(std::move(source)), input(&value) {
    const Ints& sizes = array.sizes();
    const auto row = std::span(sizes).subspan(sizes.empty() ? 0 : 1);
    is_stack = !sizes.empty() && (sizes_fit(row, value.shape()) || fits_one_of_batch(row, value.shape()));
    if (!is_stack && !sizes_fit(sizes, value.shape()) && !fits_one_of_batch(sizes, value.shape())) {
      refuse_shape(sizes, value);
    }
  }

  size_t size() const { return is_stack ? array.sizes()[0] : 1; }
  Tensor as_read(size_t index) const { return is_stack ? array.row(index) : array.whole(); }
  Tensor at(size_t index) const { return as_input(as_read(index), *input); }

  NpyArray array;
  const Value* input;
  bool is_stack = false;
};

// The inputs, kept apart from a graph that may change.
class SamplesForInputs : public Samples {
 protected:
  explicit SamplesForInputs(const Graph& graph) {
    for (size_t i = 0; i < graph.input_ports().size(); ++i) {
      interface_.add_input(graph.input_ports()[i], graph.inputs()[i]->type())->set_name(graph.input_ports()[i].name);
    }
  }

  const Value& only_input() const {
    if (interface_.inputs().size() != 1) {
      throw Error(ErrorKind::Usage, fmt::format("the model has {}", counted(std::ssize(interface_.inputs()), "input")),
                  "give a .npz file with an array named after each");
    }
    return *interface_.inputs()[0];
  }

  Graph interface_;
};

class ArraySamples : public SamplesForInputs {
 public:
  ArraySamples(const std::string& path, const Graph& graph, Notes* notes)
      : SamplesForInputs(graph), path_(path), file_(path) {
    const Bytes file = file_.content();
    about_file(path, [&] {
      if (ZipArchive::has_signature(file)) {
        read_archive(ZipArchive(file));
      } else {
        columns_.emplace_back(NpyArray(file), only_input());
      }
      for (const InputColumn& column : columns_) {
        if (column.size() == size()) continue;
        usage_error("there are {} samples for '{}', but {} for '{}'", size(), printable(columns_[0].input->name()),
                    column.size(), printable(column.input->name()));
      }
      if (size() == 0) usage_error("there are no samples");
      for (size_t i = 0; notes != nullptr && i < columns_.size(); ++i) {
        advise_on_scale(columns_[i].as_read(0), DataKind::Array, *graph.inputs()[i], *notes);
      }
    });
  }

  size_t size() const final { return columns_.empty() ? 1 : columns_[0].size(); }
  std::string name(size_t index) const override { return std::to_string(index); }

  std::vector<Tensor> at(size_t index) const override {
    std::vector<Tensor> sample;
    for (const InputColumn& column : columns_) sample.push_back(about_file(path_, [&] { return column.at(index); }));
    for (const InputColumn& column : columns_) file_.count_read(column.array.byte_size() / size());
    return sample;
  }

  // A row of several numbers is one-hot.
  std::optional<int64_t> label(size_t index) const override {
    if (!labels_) return std::nullopt;
    return about_file(path_, [&]() -> int64_t {
      const NpyArray labels(*labels_);
      const bool is_scalar = labels.sizes().empty();
      if ((is_scalar ? 1 : labels.sizes()[0]) != size()) usage_error("'y' must hold one label for each sample");
      const std::vector<float> row = (is_scalar ? labels.whole() : labels.row(index)).to_reals();
      if (row.empty()) usage_error("'y' is empty");
      if (row.size() != 1) return std::max_element(row.begin(), row.end()) - row.begin();
      if (!(row[0] >= 0 && row[0] < 1e9F)) usage_error("{} is not a label", row[0]);
      return static_cast<int64_t>(row[0]);
    });
  }

 private:
  void read_archive(const ZipArchive& archive) {
    const ZipArchive::Member* labels = archive.find("y.npy");
    for (size_t i = 0; i < interface_.inputs().size(); ++i) {
      const ZipArchive::Member& member = member_for(archive, interface_.input_ports()[i]);
      columns_.emplace_back(NpyArray(file_.read(archive, member)), *interface_.inputs()[i]);
      if (&member == labels) labels = nullptr;
    }
    if (labels != nullptr) labels_ = file_.read(archive, *labels);
  }

  const ZipArchive::Member& member_for(const ZipArchive& archive, const Port& port) const {
    const bool alone = interface_.inputs().size() == 1;
    for (const std::string& name : {port.name, port.signature_name, std::string(alone ? "x" : "")}) {
      if (const ZipArchive::Member* member = archive.find(name + ".npy"); member && !name.empty()) return *member;
    }
    std::vector<std::string> names;
    for (const ZipArchive::Member& member : archive.members()) names.push_back(printable(stem_of(member.name)));
    if (alone && names.size() == 1) return archive.members()[0];
    if (alone && names.size() == 2 && archive.find("y.npy")) return archive.members()[names[0] == "y" ? 1 : 0];
    throw Error(ErrorKind::Usage, fmt::format("no array is named after the input '{}'", printable(port.name)),
                "the arrays are: " + join(names));
  }

  std::string path_;
  SampleFile file_;
  std::vector<InputColumn> columns_;
  std::optional<Bytes> labels_;
};

bool is_media_file(const std::string& path) {
  const std::string kind = extension_of(path);
  return kind == ".wav" || kind == ".png" || kind == ".jpg" || kind == ".jpeg";
}

// A file for each sample: all those in a folder, or a single one.
class FileSamples : public SamplesForInputs {
 public:
  FileSamples(const std::string& path, const Graph& graph, ImageOptions images, Notes* notes)
      : SamplesForInputs(graph), images_(std::move(images)), front_ends_(graph) {
    about_file(path, [&] { only_input(); });
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) {
      list_folder(path, notes);
    } else {
      files_.emplace_back(path, "");
    }
    std::sort(files_.begin(), files_.end());
    numbered_ = std::all_of(classes_.begin(), classes_.end(), [](const std::string& name) {
      return name.size() < 10 && name.find_first_not_of("0123456789") == std::string::npos;
    });
    if (notes != nullptr) advise_on_scale(as_read(0), kind_of(files_[0].first), *graph.inputs()[0], *notes);
  }

  size_t size() const override { return files_.size(); }
  std::string name(size_t index) const override { return stem_of(files_[index].first); }

  std::vector<Tensor> at(size_t index) const override {
    const Tensor data = as_read(index);
    return {about_file(files_[index].first, [&] { return as_input(data, only_input()); })};
  }

  // Subfolders count from 0 in the order of their names, unless all the names are numbers.
  std::optional<int64_t> label(size_t index) const override {
    const std::string& group = files_[index].second;
    if (group.empty()) return std::nullopt;
    return numbered_ ? std::stol(group) : std::distance(classes_.begin(), classes_.find(group));
  }

 private:
  void list_folder(const std::string& folder, Notes* notes) {
    constexpr auto kFollowLinks = std::filesystem::directory_options::follow_directory_symlink;
    std::set<std::string> unread_kinds;
    std::error_code failure, ignored;
    for (std::filesystem::recursive_directory_iterator entry(folder, kFollowLinks, failure), end;
         !failure && entry != end; entry.increment(failure)) {
      const std::string path = entry->path().string(), kind = extension_of(path);
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if ((kind == ".npy" || is_media_file(path)) && !entry->is_directory(ignored)) {
        const std::string group = entry.depth() > 0 ? entry->path().lexically_relative(folder).begin()->string() : "";
        files_.emplace_back(path, group);
        if (!group.empty()) classes_.insert(group);
      } else if (std::ranges::count(kUnreadKinds, kind) > 0) {
        unread_kinds.insert(kind);
      }
    }
    if (failure) usage_error("cannot read {}: {}", folder, failure.message());
    const std::string unread = join(std::vector(unread_kinds.begin(), unread_kinds.end()));
    if (files_.empty()) {
      throw Error(ErrorKind::Usage, fmt::format("{}: there are no .npy, .png, .jpg or .wav files in it", folder),
                  unread.empty() ? "" : fmt::format("convert its {} files to one of those", unread));
    }
    if (notes != nullptr && !unread.empty()) notes->warn(fmt::format("{}: its {} files are left out", folder, unread));
  }

  DataKind kind_of(const std::string& path) const {
    if (!is_media_file(path)) return DataKind::Array;
    return extension_of(path) != ".wav" && images_.keeps_pixels() ? DataKind::RawPicture : DataKind::Other;
  }

  Tensor as_read(size_t index) const {
    const std::string& path = files_[index].first;
    const Bytes file = map_file(path);
    return about_file(path, [&] {
      if (!is_media_file(path)) return read_npy(file);
      if (extension_of(path) != ".wav") return front_ends_.read_picture(file, only_input().type(), images_);
      front_ends_.check_sample_rate(path);
      return read_sound(path, only_input().type());
    });
  }

  // These look like samples, so they are not passed over in silence as other stray files are.
  static constexpr std::string_view kUnreadKinds[] = {".avif", ".bmp", ".flac", ".gif",  ".heic",
                                                      ".m4a",  ".mp3", ".npz",  ".ogg",  ".pgm",
                                                      ".ppm",  ".pt",  ".tif",  ".tiff", ".webp"};

  ImageOptions images_;
  FrontEnds front_ends_;
  std::vector<std::pair<std::string, std::string>> files_;  // path and subfolder
  std::set<std::string> classes_;
  bool numbered_ = false;
};

class HeldSamples : public Samples {
 public:
  explicit HeldSamples(std::vector<std::vector<Tensor>> samples) : samples_(std::move(samples)) {}

  size_t size() const override { return samples_.size(); }
  std::vector<Tensor> at(size_t index) const override { return samples_.at(index); }
  std::optional<int64_t> label(size_t /*index*/) const override { return std::nullopt; }
  std::string name(size_t index) const override { return std::to_string(index); }

 private:
  std::vector<std::vector<Tensor>> samples_;
};

class SomeSamples : public Samples {
 public:
  SomeSamples(const Samples& all, std::vector<size_t> indices) : all_(&all), indices_(std::move(indices)) {}

  size_t size() const override { return indices_.size(); }
  std::vector<Tensor> at(size_t index) const override { return all_->at(indices_.at(index)); }
  std::optional<int64_t> label(size_t index) const override { return all_->label(indices_.at(index)); }
  std::string name(size_t index) const override { return all_->name(indices_.at(index)); }
  bool starts_sequence(size_t index) const override { return all_->starts_sequence(indices_.at(index)); }
  bool is_judged(size_t index) const override { return all_->is_judged(indices_.at(index)); }

 private:
  const Samples* all_;
  std::vector<size_t> indices_;
};

}  // namespace

Tensor as_input(const Tensor& data, const Value& input) {
  Shape shape = data.type().shape;
  if (!sizes_fit(to_ints(shape), input.shape())) {
    if (!fits_one_of_batch(to_ints(shape), input.shape())) refuse_shape(to_ints(shape), input);
    shape.insert(shape.begin(), 1);
  }
  const Type type = input.type().with_shape(shape);
  const ElementType given = data.type().element;
  if (given == type.element) return data.reinterpreted(type);
  if (is_float(given) || is_float(type.element)) return Tensor::from_reals(type, data.to_reals());
  if (!type.is_quantized()) return Tensor::from_ints(type, data.to_ints());
  usage_error("the input '{}' takes {} or real numbers, not {}", printable(input.name()), to_string(type.element),
              to_string(given));
}

std::unique_ptr<Samples> part_of(const Samples& all, std::vector<size_t> indices) {
  return std::make_unique<SomeSamples>(all, std::move(indices));
}

// Steps of the golden ratio spread evenly, however many are taken.
std::unique_ptr<Samples> scattered_part(const Samples& all, size_t count) {
  const bool has_sequences = all.size() > 0 && all.starts_sequence(0);
  std::vector<size_t> starts, indices;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!has_sequences || all.starts_sequence(i)) starts.push_back(i);
  }
  const size_t total = starts.size();
  starts.push_back(all.size());
  size_t step = total * 618 / 1000;
  while (std::gcd(step, total) != 1) ++step;
  for (size_t i = 0; i < std::min(count, total); ++i) {
    const size_t chosen = i * step % total;
    for (size_t index = starts[chosen]; index < starts[chosen + 1]; ++index) indices.push_back(index);
  }
  return part_of(all, std::move(indices));
}

std::unique_ptr<Samples> open_samples(const std::string& path, const Graph& graph, const ImageOptions& images,
                                      Notes* notes) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored) || is_media_file(path)) {
    return std::make_unique<FileSamples>(path, graph, images, notes);
  }
  return std::make_unique<ArraySamples>(path, graph, notes);
}

std::unique_ptr<Samples> samples_of(std::vector<std::vector<Tensor>> samples) {
  return std::make_unique<HeldSamples>(std::move(samples));
}

}  // namespace sprat
