#include "formats/pt2/archive.h"

#include <algorithm>

#include "formats/pt2/sizes.h"
#include "ir/strided_view.h"
#include "support/checked_math.h"

namespace sprat::pt2 {
namespace {

constexpr std::string_view kHowToExport =
    "with PyTorch 2.9 or later, save the module as: torch.export.save(torch.export.export(module.eval(), "
    "example_inputs), \"model.pt2\")";

[[noreturn]] void refuse_other_file(std::string_view what, std::string_view first_step = {}) {
  throw Error(ErrorKind::Unsupported, fmt::format("this is {}", what), fmt::format("{}{}", first_step, kHowToExport));
}

const ZipArchive::Member* member_ending(const ZipArchive& zip, std::string_view ending) {
  const auto found = std::ranges::find_if(zip.members(), [&](const auto& one) { return one.name.ends_with(ending); });
  return found != zip.members().end() ? &*found : nullptr;
}

// The folder that holds everything, with its slash.
std::string root_folder(const ZipArchive& zip) {
  constexpr std::string_view kMarker = "archive_format";
  if (const auto* marker = member_ending(zip, kMarker)) {
    return marker->name.substr(0, marker->name.size() - kMarker.size());
  }
  if (member_ending(zip, "serialized_exported_program.json") != nullptr) {
    refuse_other_file("an exported program from PyTorch 2.7 or earlier, whose weights are pickled");
  }
  if (member_ending(zip, "/constants.pkl") != nullptr) {
    refuse_other_file("a TorchScript file, from torch.jit.save", "start from the Python module that it was made of; ");
  }
  if (member_ending(zip, "/data.pkl") != nullptr) {
    refuse_other_file("a pickle from torch.save, such as a state_dict, which holds no graph",
                      "load it into its module with load_state_dict; then, ");
  }
  malformed("this zip file holds no exported PyTorch program");
}

// An archive may hold several programs. torch.export.save calls its only one "model".
std::string program_name(const ZipArchive& zip, const std::string& root) {
  const std::string folder = root + "models/";
  constexpr std::string_view kExtension = ".json";
  std::vector<std::string> names;
  for (const ZipArchive::Member& member : zip.members()) {
    if (!member.name.starts_with(folder) || !member.name.ends_with(kExtension)) continue;
    names.push_back(member.name.substr(folder.size(), member.name.size() - folder.size() - kExtension.size()));
  }
  if (names.size() == 1) return names[0];
  if (!names.empty()) refuse_other_file("an archive of several programs, and Sprat reads one at a time");
  if (std::ranges::any_of(zip.members(), [&](auto& one) { return one.name.starts_with(root + "data/aotinductor"); })) {
    refuse_other_file("an AOTInductor package, which holds compiled code and no graph");
  }
  malformed("the archive lacks models/model.json");
}

Tensor dense_tensor(const RecordedTensor& recorded, const Bytes& storage) {
  const MemoryLayout layout = example_layout(recorded);
  Type type = {recorded.element(), to_shape(layout.sizes)};
  if (recorded.is_complex()) type.shape.emplace_back(2);
  type.validate();
  if (type.element_count() == 0) return Tensor::zeros(type);
  if (storage.empty()) malformed("it has no data; was the module on the meta device?");

  const auto width = static_cast<int64_t>(size_of(type.element)) * (recorded.is_complex() ? 2 : 1);
  const Bytes bytes = storage.slice(checked_multiply(layout.offset, width), checked_multiply(layout.reach(), width));
  if (layout.is_contiguous()) return {type, bytes};

  // Strides of 0 let a few bytes stand for any number.
  constexpr int64_t kLargestExpansion = int64_t{256} << 20;
  if (type.byte_size() > std::max<int64_t>(bytes.size(), kLargestExpansion)) {
    unsupported("it expands {} bytes to {}", bytes.size(), type.byte_size());
  }
  return {type, viewed_bytes(bytes, width, {layout.sizes, layout.strides})};
}

}  // namespace

Archive::Archive(const Bytes& file) : zip_(file), root_(root_folder(zip_)) {
  if (member("archive_format").text() != "pt2") malformed("the archive's format is not 'pt2'");
  if (zip_.find(root_ + "byteorder") != nullptr && member("byteorder").text() != "little") {
    unsupported("the archive's byte order is not little-endian");
  }
  const std::string name = program_name(zip_, root_);
  if (zip_.find(root_ + "data/weights/" + name + ".pt") != nullptr) {
    refuse_other_file("an exported program from PyTorch 2.8, whose weights are pickled");
  }

  const std::string path = "models/" + name + ".json";
  try {
    program_ = parse_program(member(path).text());
  } catch (const Error& error) {
    throw error.within(path);
  }
  list_tensors("data/weights/", name + "_weights_config.json");
  list_tensors("data/constants/", name + "_constants_config.json");
}

Bytes Archive::member(const std::string& path) const {
  const ZipArchive::Member* found = zip_.find(root_ + path);
  if (found == nullptr) malformed("the archive lacks {}", path);
  return zip_.read(*found);
}

void Archive::list_tensors(const std::string& folder, const std::string& config) {
  const Bytes json = member(folder + config);
  try {
    for (auto& [name, tensor] : parse_stored_tensors(json.text())) {
      tensor.file.insert(0, folder);
      tensors_.emplace(name, std::move(tensor));
    }
  } catch (const Error& error) {
    throw error.within(folder + config);
  }
}

const StoredTensor& Archive::stored(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) malformed("the archive lacks the tensor '{}'", name);
  return found->second;
}

Tensor Archive::tensor(const std::string& name) const {
  const StoredTensor& tensor = stored(name);
  if (!tensor.layout) {
    throw Error(ErrorKind::Unsupported, fmt::format("the tensor '{}' is pickled, as tensor subclasses are", name),
                "export the module with plain tensors; run_decompositions() unwraps most subclasses");
  }
  try {
    return dense_tensor(*tensor.layout, member(tensor.file));
  } catch (const Error& error) {
    throw error.within(fmt::format("the tensor '{}'", name));
  }
}

const std::string* Archive::sharing_storage_with(const std::string& name) const {
  const StoredTensor& own = stored(name);
  for (const auto& [other_name, other] : tensors_) {
    if (&other != &own && other.file == own.file) return &other_name;
  }
  return nullptr;
}

}  // namespace sprat::pt2
