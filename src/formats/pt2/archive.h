#pragma once

#include "formats/pt2/exported.h"
#include "support/zip.h"

namespace sprat::pt2 {

// The zip file that torch.export.save writes. Nothing in it is ever unpickled.
class Archive {
 public:
  // Throws Unsupported, saying what the file is and how to export, for PyTorch's other kinds of zip file.
  explicit Archive(const Bytes& file);

  const ExportedProgram& program() const { return program_; }
  // A parameter, buffer or constant. It is a view of the file, unless its strides need a copy.
  Tensor tensor(const std::string& name) const;
  // Another stored tensor that lies in the same memory, or null.
  const std::string* sharing_storage_with(const std::string& name) const;

 private:
  Bytes member(const std::string& path) const;
  void list_tensors(const std::string& folder, const std::string& config);
  const StoredTensor& stored(const std::string& name) const;

  ZipArchive zip_;
  std::string root_;
  ExportedProgram program_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace sprat::pt2
