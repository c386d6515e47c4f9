#include <schema_generated.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "formats/tflite/file/file.h"
#include "formats/tflite/file/option_layout.h"
#include "support/checked_math.h"
#include "support/streamed.h"

// The tables come first and the contents follow, so that weights need not pass through the FlatBuffers builder.

namespace sprat::tflite {
namespace {

constexpr int64_t kContentAlignment = 16;

class Serializer {
 public:
  // With `far`, buffers give an offset and a size, which reach past 2 GB but which TFLite Micro does not read.
  Serializer(const File& file, bool far) : file_(file), far_(far) {}

  // Empty if the contents are out of reach.
  std::vector<Bytes> pieces() {
    build_model();
    std::string tables(reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize());
    std::vector<Bytes> result(1);
    auto end = static_cast<int64_t>(tables.size());
    for (const Content& content : contents_) {
      // A vector's length stands just before it.
      const int64_t start = round_up(end + 4, kContentAlignment);
      const auto length = static_cast<uint32_t>(content.bytes.size());
      std::string gap(start - end, '\0');
      std::memcpy(&gap[gap.size() - 4], &length, 4);

      const int64_t field = static_cast<int64_t>(tables.size()) - content.field_from_end;
      const int64_t link = far_ ? start : start - 4 - field;
      std::memcpy(&tables[field], &link, far_ ? 8 : 4);
      result.emplace_back(std::move(gap));
      result.push_back(content.bytes);
      end = start + static_cast<int64_t>(content.bytes.size());
    }
    if (!far_ && end >= INT32_MAX) return {};
    result[0] = Bytes(std::move(tables));
    return result;
  }

 private:
  struct Content {
    Bytes bytes;
    uint32_t field_from_end = 0;
  };

  template <class T, class Item>
  flatbuffers::Offset<flatbuffers::Vector<T>> list(const std::vector<Item>& items) {
    return out_.CreateVector(std::vector<T>(items.begin(), items.end()));
  }

  template <class T, class Item>
  flatbuffers::Offset<flatbuffers::Vector<T>> list_if_any(const std::vector<Item>& items) {
    return items.empty() ? 0 : list<T>(items);
  }

  template <class Item, class Table>
  auto tables(const std::vector<Item>& items, flatbuffers::Offset<Table> (Serializer::*write)(const Item&)) {
    std::vector<flatbuffers::Offset<Table>> offsets;
    for (const Item& item : items) offsets.push_back((this->*write)(item));
    return out_.CreateVector(offsets);
  }

  uint32_t buffer(const Bytes& bytes) {
    if (bytes.empty()) return 0;
    const auto [entry, is_new] = buffer_indices_.emplace(bytes, buffers_.size());
    if (!is_new) return entry->second;

    const uint32_t start = out_.StartTable();
    if (far_) out_.AddElement<uint64_t>(fb::Buffer::VT_SIZE, bytes.size());
    far_ ? out_.AddElement<uint64_t>(fb::Buffer::VT_OFFSET, 0) : out_.AddElement<uint32_t>(fb::Buffer::VT_CONTENT, 0);
    contents_.push_back({bytes, out_.GetSize()});
    buffers_.emplace_back(out_.EndTable(start));
    return entry->second;
  }

  flatbuffers::Offset<fb::Quantization> quantization(const FileTensor& tensor) {
    const Quantization& q = tensor.quantization;
    if (is_microscaled(tensor.type))
      return fb::CreateQuantization(out_, 0, 0, 0, 0, 2, fb::CreateBlocks(out_, checked_int32(tensor.microscale_axis)));
    if (q.scales.empty() && !tensor.blocks) return 0;
    const auto min = list_if_any<float>(q.observed_min);
    const auto max = list_if_any<float>(q.observed_max);
    const auto scales = list_if_any<float>(q.scales);
    const auto zero_points = list_if_any<int64_t>(q.zero_points);
    const auto& blocks = tensor.blocks;
    const auto details = blocks ? fb::CreateBlocks(out_, blocks->scales, blocks->zero_points, blocks->block_size) : 0;
    const uint8_t kind = !blocks ? 0 : file_.format == Format::Circle ? 3 : 2;
    return fb::CreateQuantization(out_, min, max, scales, zero_points, kind, details, std::max<int64_t>(q.axis, 0));
  }

  std::pair<fb::Indices, flatbuffers::Offset<void>> sparse_indices(const Ints& values) {
    const int64_t largest = values.empty() ? 0 : *std::ranges::max_element(values);
    if (largest <= UINT8_MAX) return {fb::Indices::Uint8s, fb::CreateUint8s(out_, list<uint8_t>(values)).Union()};
    if (largest <= UINT16_MAX) return {fb::Indices::Uint16s, fb::CreateUint16s(out_, list<uint16_t>(values)).Union()};
    return {fb::Indices::Int32s, fb::CreateInt32s(out_, list<int32_t>(values)).Union()};
  }

  flatbuffers::Offset<fb::Level> level(const SparseLevel& level) {
    if (!level.is_sparse) return fb::CreateLevel(out_, 0, level.size);
    const auto segments = sparse_indices(level.segments);
    const auto indices = sparse_indices(level.indices);
    return fb::CreateLevel(out_, 1, 0, segments.first, segments.second, indices.first, indices.second);
  }

  flatbuffers::Offset<fb::Sparsity> sparsity(const Sparsity& sparsity) {
    const auto order = list<int32_t>(sparsity.order);
    const auto block_axes = list_if_any<int32_t>(sparsity.block_axes);
    return fb::CreateSparsity(out_, order, block_axes, tables(sparsity.levels, &Serializer::level));
  }

  flatbuffers::Offset<fb::Tensor> tensor(const FileTensor& tensor) {
    const bool own_u4 = file_.format == Format::Circle && tensor.type == TensorType::U4;
    const auto type = static_cast<int8_t>(own_u4 ? TensorType::CircleU4 : tensor.type);
    const uint32_t index = buffer(tensor.content);
    const auto shape = list<int32_t>(tensor.shape);
    const auto name = out_.CreateString(tensor.name);
    const auto scales = quantization(tensor);
    const auto sparse = tensor.sparsity ? sparsity(*tensor.sparsity) : 0;
    const auto signature = list_if_any<int32_t>(tensor.signature);
    return fb::CreateTensor(out_, shape, type, index, name, scales, tensor.is_variable, sparse, signature, true);
  }

  // 0 for a number, and for an empty list.
  uint32_t indirect(const Options::Setting& setting) {
    if (const auto* ints = std::get_if<Ints>(&setting)) return list_if_any<int32_t>(*ints).o;
    if (const auto* reals = std::get_if<std::vector<float>>(&setting)) return list<float>(*reals).o;
    if (const auto* text = std::get_if<std::string>(&setting)) return out_.CreateString(*text).o;
    return 0;
  }

  flatbuffers::Offset<void> options(const FileOperator& op) {
    const uint8_t number = options_number(op.code);
    if (number == 0) return 0;
    std::vector<std::pair<const OptionField*, uint32_t>> present;
    for (const OptionField& field : option_layout(number)) {
      const auto found = op.options.fields.find(field.name);
      if (found != op.options.fields.end()) present.emplace_back(&field, indirect(found->second));
    }
    if (present.size() != op.options.fields.size()) internal_error("{} is given an option that it lacks", op.name());

    const uint32_t start = out_.StartTable();
    for (const auto& [field, offset] : present) {
      using enum OptionField::Kind;
      switch (field->kind) {
        case Byte: out_.AddElement<int8_t>(field->slot, op.options.integer(field->name), field->fallback); break;
        case Int: out_.AddElement<int32_t>(field->slot, op.options.integer(field->name), field->fallback); break;
        case Long: out_.AddElement<int64_t>(field->slot, op.options.integer(field->name), field->fallback); break;
        case Float: out_.AddElement<float>(field->slot, op.options.real(field->name), 0); break;
        default: out_.AddOffset(field->slot, flatbuffers::Offset<void>(offset));
      }
    }
    return out_.EndTable(start);
  }

  uint32_t code_index(const FileOperator& op) {
    const auto [entry, is_new] = code_indices_.emplace(std::tuple(op.code, op.custom_name, op.version), codes_.size());
    if (is_new) {
      const auto code = static_cast<int32_t>(op.code);
      const auto name = op.code == Builtin::CUSTOM ? out_.CreateString(op.custom_name) : 0;
      codes_.push_back(fb::CreateOperatorCode(out_, static_cast<int8_t>(std::min(code, 127)), name, op.version, code));
    }
    return entry->second;
  }

  flatbuffers::Offset<fb::Operator> operation(const FileOperator& op) {
    const uint32_t code = code_index(op);
    const auto inputs = list<int32_t>(op.inputs);
    const auto outputs = list<int32_t>(op.outputs);
    const auto intermediates = list_if_any<int32_t>(op.intermediates);
    const auto table = options(op);
    const auto custom = list_if_any<uint8_t>(std::vector<uint8_t>(op.custom_options.begin(), op.custom_options.end()));
    const auto number = static_cast<fb::Options>(options_number(op.code));
    return fb::CreateOperator(out_, code, inputs, outputs, number, table, custom, intermediates);
  }

  flatbuffers::Offset<fb::Subgraph> subgraph(const Subgraph& graph) {
    const auto tensors = tables(graph.tensors, &Serializer::tensor);
    const auto inputs = list<int32_t>(graph.inputs);
    const auto outputs = list<int32_t>(graph.outputs);
    const auto operators = tables(graph.operators, &Serializer::operation);
    return fb::CreateSubgraph(out_, tensors, inputs, outputs, operators, out_.CreateString(graph.name));
  }

  flatbuffers::Offset<fb::Port> port(const std::pair<std::string, int64_t>& port) {
    return fb::CreatePort(out_, out_.CreateString(port.first), port.second);
  }

  flatbuffers::Offset<fb::Signature> signature(const Signature& signature) {
    const auto inputs = tables(signature.inputs, &Serializer::port);
    const auto outputs = tables(signature.outputs, &Serializer::port);
    return fb::CreateSignature(out_, inputs, outputs, out_.CreateString(signature.name), signature.subgraph);
  }

  flatbuffers::Offset<fb::Metadata> metadata(const Metadata& entry) {
    const uint32_t index = buffer(entry.content);
    return fb::CreateMetadata(out_, out_.CreateString(entry.name), index);
  }

  void build_model() {
    buffers_.push_back(fb::CreateBuffer(out_));
    const auto subgraphs = tables(file_.subgraphs, &Serializer::subgraph);
    const auto entries = tables(file_.metadata, &Serializer::metadata);
    const auto signatures = tables(file_.signatures, &Serializer::signature);
    const auto description = out_.CreateString(file_.description);
    const auto codes = out_.CreateVector(codes_);
    const auto buffers = out_.CreateVector(buffers_);
    const bool circle = file_.format == Format::Circle;
    out_.Finish(fb::CreateModel(out_, circle ? 0 : 3, codes, subgraphs, description, buffers, entries, signatures),
                circle ? "CIR0" : "TFL3");
  }

  const File& file_;
  bool far_;
  flatbuffers::FlatBufferBuilder out_;
  std::vector<Content> contents_;
  std::vector<flatbuffers::Offset<fb::Buffer>> buffers_;
  std::unordered_map<Bytes, uint32_t, ContentHash, SameContent> buffer_indices_;
  std::vector<flatbuffers::Offset<fb::OperatorCode>> codes_;
  std::map<std::tuple<Builtin, std::string, int64_t>, uint32_t> code_indices_;
};

}  // namespace

std::vector<Bytes> serialize(const File& file) {
  std::vector<Bytes> pieces = Serializer(file, false).pieces();
  return pieces.empty() ? Serializer(file, true).pieces() : pieces;
}

}  // namespace sprat::tflite
