#include "data/samples.h"

#include "data/media.h"
#include "data/npy.h"
#include "fuzz/harness.h"

namespace sprat::fuzz {
namespace {

void read_as_samples(const Bytes& file) {
  Graph graph;
  graph.add_input({"x"}, {ElementType::F32, {1, 2, 3}});
  const ScratchFile scratch(file);
  const std::unique_ptr<Samples> samples = open_samples(scratch.path(), graph);
  for (const size_t index : {size_t{0}, samples->size() - 1}) {
    samples->at(index);
    samples->label(index);
  }
}

}  // namespace
}  // namespace sprat::fuzz

// .npy and .npz files, zip archives, and pictures with their EXIF data.
int sprat_fuzz_samples(const uint8_t* data, size_t size) {
  using namespace sprat;
  fuzz::allowing_refusal([&] {
    const Bytes file = fuzz::file_from(data, size);
    if (file.text().starts_with("\x89PNG") || file.text().starts_with("\xff\xd8")) {
      read_image(file, {ElementType::F32, {1, 4, 5, 3}}, {});
      return;
    }
    if (file.text().starts_with("PK")) {
      read_npz(file);
    } else {
      read_npy(file);
    }
    fuzz::read_as_samples(file);
  });
  return 0;
}
