#pragma once

#include <map>
#include <optional>
#include <variant>

#include "formats/tflite/file/builtins.h"
#include "ir/model.h"

// A TFLite or Circle file as plain data. Only this folder knows FlatBuffers.

namespace sprat::tflite {

// clang-format off
enum class TensorType : int8_t {
  MxInt8 = -7, MxFp4, GgmlQ81, GgmlQ80, GgmlQ41, GgmlQ40, CircleU4,  // Circle's own
  F32, F16, I32, U8, I64, String, Bool, I16, Complex64, I8, F64, Complex128, U64, Resource, Variant, U32, U16, I4, BF16,
  I2, U4,
};
// clang-format on

enum class Padding : uint8_t { Same, Valid };
enum class FusedActivation : uint8_t { None, Relu, ReluN1To1, Relu6, Tanh };

// One axis of a sparse tensor: dense, or compressed as in CSR.
struct SparseLevel {
  bool is_sparse = false;
  int64_t size = 0;
  Ints segments;
  Ints indices;
};

struct Sparsity {
  Ints order;       // of the levels: the tensor's axes, then those inside a block
  Ints block_axes;  // the tensor's axis for each axis of a block
  std::vector<SparseLevel> levels;
};

// Scales for blocks along the last axis, which are tensors of their own.
struct BlockScales {
  int64_t scales = -1;
  int64_t zero_points = -1;
  int64_t block_size = 0;
};

struct FileTensor {
  std::string name;
  TensorType type = TensorType::F32;
  Ints shape;
  Ints signature;  // the shape with -1 for open sizes; empty if none is open
  Bytes content;
  bool is_variable = false;
  Quantization quantization;  // as the file has it, unchecked
  std::optional<BlockScales> blocks;
  std::optional<Sparsity> sparsity;
  int64_t microscale_axis = -1;  // along which the blocks of an MX type lie
};

inline bool is_microscaled(TensorType type) { return type == TensorType::MxFp4 || type == TensorType::MxInt8; }

// The fields of an options table, under their names in schema.fbs. After parse() all of them are there.
class Options {
 public:
  using Setting = std::variant<int64_t, float, Ints, std::vector<float>, std::string>;

  template <class T>
  Options& set(std::string name, T value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      fields[std::move(name)] = static_cast<int64_t>(value);
    } else {
      fields[std::move(name)] = std::move(value);
    }
    return *this;
  }

  // One that was not set is 0.
  int64_t integer(const std::string& name) const;
  bool flag(const std::string& name) const { return integer(name) != 0; }
  float real(const std::string& name) const;
  const Ints& ints(const std::string& name) const { return std::get<Ints>(fields.at(name)); }
  const std::string& text(const std::string& name) const { return std::get<std::string>(fields.at(name)); }

  std::map<std::string, Setting> fields;
};

// The index of an optional input that is left out.
inline constexpr int64_t kAbsent = -1;

struct FileOperator {
  Builtin code = Builtin::CUSTOM;
  std::string custom_name;
  int64_t version = 1;
  Ints inputs;
  Ints outputs;
  Ints intermediates;
  Options options;
  std::string custom_options;
  // It has options that schema.fbs does not describe, so it cannot be written again.
  bool has_unknown_options = false;
  // The node that it was written for. Not stored.
  const Node* node = nullptr;

  std::string name() const { return code == Builtin::CUSTOM ? custom_name : name_of(code); }
};

struct Subgraph {
  std::string name;
  std::vector<FileTensor> tensors;
  Ints inputs;
  Ints outputs;
  std::vector<FileOperator> operators;
};

struct Signature {
  std::string name;
  int64_t subgraph = 0;
  // Names, with their tensors.
  std::vector<std::pair<std::string, int64_t>> inputs;
  std::vector<std::pair<std::string, int64_t>> outputs;
};

struct File {
  Format format = Format::Tflite;
  std::string description;
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;
};

// Contents are views of `bytes`. Every index of a tensor, and of a signature's subgraph, is in range.
// Throws Malformed or Unsupported.
File parse(const Bytes& bytes);

// The pieces of the file. Contents are not copied, and equal ones are stored once.
std::vector<Bytes> serialize(const File& file);

}  // namespace sprat::tflite
