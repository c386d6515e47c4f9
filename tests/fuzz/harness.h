#pragma once

#include <functional>

#include "ir/model.h"

// The fuzz targets. Each returns 0 when its input was read or refused, and throws or crashes otherwise. They have C
// names so that the linker can make any of them libFuzzer's entry point.
extern "C" {
int sprat_fuzz_pt2(const uint8_t* data, size_t size);
int sprat_fuzz_onnx(const uint8_t* data, size_t size);
int sprat_fuzz_tflite(const uint8_t* data, size_t size);
int sprat_fuzz_samples(const uint8_t* data, size_t size);
int sprat_fuzz_text(const uint8_t* data, size_t size);
}

namespace sprat::fuzz {

// Whether the model targets write for every target, as a replay does, or only for the one that the input's size picks.
inline bool tries_every_target = false;

// Runs `work`, and lets through only those exceptions that are Sprat's own fault.
void allowing_refusal(const std::function<void()>& work);

// Input of the form "\n@@NAME\nCONTENT\n@@NAME\nCONTENT" becomes a zip archive, so that a mutation need not keep
// offsets and checksums right. Other input is returned as it is, without a copy that would hide a read past its end.
Bytes file_from(const uint8_t* data, size_t size);

// For readers that take a path.
class ScratchFile {
 public:
  explicit ScratchFile(const Bytes& content);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace sprat::fuzz
