#include <schema_generated.h>

#include <algorithm>
#include <cstring>

#include "formats/tflite/file/file.h"
#include "formats/tflite/file/option_layout.h"
#include "support/error.h"

namespace sprat::tflite {
namespace {

template <class T>
std::vector<const T*> tables_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* list) {
  std::vector<const T*> tables;
  for (uint32_t i = 0; list != nullptr && i < list->size(); ++i) tables.push_back(list->Get(i));
  return tables;
}

int64_t checked_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || index >= static_cast<int64_t>(count)) malformed("there is no {} {}, only {}", what, index, count);
  return index;
}

class Parser {
 public:
  Parser(const Bytes& bytes, Format format) : bytes_(bytes), format_(format), budget_(16 * bytes.size() + (1 << 20)) {}

  File parse_model(const fb::Model& model) {
    if (format_ == Format::Tflite && model.version() != 3) unsupported("TFLite schema version {}", model.version());
    if (!tables_of(model.external_buffers()).empty()) unsupported("the weights are in external files");
    buffers_ = tables_of(model.buffers());
    codes_ = tables_of(model.codes());

    File file{.format = format_, .description = text(model.description())};
    for (const fb::Subgraph* table : tables_of(model.subgraphs())) file.subgraphs.push_back(subgraph(*table));
    if (file.subgraphs.empty()) malformed("the model has no graph");
    for (const fb::Signature* table : tables_of(model.signatures())) file.signatures.push_back(signature(*table, file));
    for (const fb::Metadata* entry : tables_of(model.metadata())) {
      file.metadata.push_back({text(entry->name()), content(entry->buffer())});
    }
    return file;
  }

 private:
  // Any number of tables may point at one long list, so a small file could ask for any amount of memory.
  void spend(size_t size) {
    if (size > budget_) malformed("its tables refer to the same data too many times");
    budget_ -= size;
  }

  std::string text(const flatbuffers::String* string) {
    if (string == nullptr) return {};
    spend(string->size());
    return string->str();
  }

  template <class Out = int64_t, class T>
  std::vector<Out> numbers(const flatbuffers::Vector<T>* list) {
    if (list == nullptr) return {};
    spend(list->size() * sizeof(T));
    std::vector<Out> result(list->size());
    for (size_t i = 0; i < result.size(); ++i) {
      T number;  // the verifier does not check the alignment of 64-bit elements
      std::memcpy(&number, list->Data() + i * sizeof(T), sizeof(T));
      result[i] = number;
    }
    return result;
  }

  Ints tensor_indices(const flatbuffers::Vector<int32_t>* list, const Subgraph& graph, bool may_be_absent = false) {
    Ints indices = numbers(list);
    for (const int64_t index : indices) {
      if (index != kAbsent || !may_be_absent) checked_index(index, graph.tensors.size(), "tensor");
    }
    return indices;
  }

  Bytes content(uint32_t index) const {
    if (index == 0 && buffers_.empty()) return {};
    const fb::Buffer& buffer = *buffers_[checked_index(index, buffers_.size(), "buffer")];
    if (buffer.offset() > 1) return bytes_.slice(buffer.offset(), buffer.size());
    if (buffer.content() == nullptr) return {};
    return bytes_.slice(buffer.content()->data() - bytes_.data(), buffer.content()->size());
  }

  Ints sparse_indices(fb::Indices kind, const void* table) {
    if (table == nullptr) return {};
    switch (kind) {
      case fb::Indices::Int32s: return numbers(static_cast<const fb::Int32s*>(table)->values());
      case fb::Indices::Uint16s: return numbers(static_cast<const fb::Uint16s*>(table)->values());
      case fb::Indices::Uint8s: return numbers(static_cast<const fb::Uint8s*>(table)->values());
      default: return {};
    }
  }

  Sparsity sparsity(const fb::Sparsity& table) {
    Sparsity result{numbers(table.order()), numbers(table.block_axes()), {}};
    for (const fb::Level* level : tables_of(table.levels())) {
      result.levels.push_back({level->is_sparse() != 0, level->size(),
                               sparse_indices(level->segments_type(), level->segments()),
                               sparse_indices(level->indices_type(), level->indices())});
    }
    return result;
  }

  void read_quantization(const fb::Quantization& table, FileTensor& tensor) {
    tensor.quantization = {.scales = numbers<float>(table.scales()),
                           .zero_points = numbers(table.zero_points()),
                           .axis = table.axis(),
                           .observed_min = numbers<float>(table.min()),
                           .observed_max = numbers<float>(table.max())};
    const fb::Blocks* details = table.details();
    if (table.details_kind() == 0 || details == nullptr) return;
    if (format_ == Format::Circle && table.details_kind() == 2 && is_microscaled(tensor.type)) {
      tensor.microscale_axis = details->scales();
      return;
    }
    if (table.details_kind() != (format_ == Format::Circle ? 3 : 2) || !numbers(details->more_axes()).empty()) {
      unsupported("tensor '{}' has custom or multi-axis quantization", tensor.name);
    }
    tensor.blocks = BlockScales{details->scales(), details->zero_points(), details->block_size()};
  }

  FileTensor tensor(const fb::Tensor& table) {
    FileTensor result{.name = text(table.name()),
                      .type = static_cast<TensorType>(table.type()),
                      .shape = numbers(table.shape()),
                      .signature = numbers(table.shape_signature()),
                      .content = content(table.buffer()),
                      .is_variable = table.is_variable()};
    if (format_ == Format::Tflite && table.type() < 0) malformed("tensor '{}' has type {}", result.name, table.type());
    if (result.type == TensorType::CircleU4) result.type = TensorType::U4;
    if (format_ == Format::Circle && table.compression() != 0) unsupported("tensor '{}' is Huffman-coded", result.name);
    if (table.quantization() != nullptr) read_quantization(*table.quantization(), result);
    if (table.sparsity() != nullptr) result.sparsity = sparsity(*table.sparsity());
    return result;
  }

  Options::Setting setting(const flatbuffers::Table* table, const OptionField& field) {
    const auto scalar = [&]<class T>(T fallback) {
      return table ? table->GetField<T>(field.slot, fallback) : fallback;
    };
    const auto pointer = [&]<class T>(const T*) { return table ? table->GetPointer<const T*>(field.slot) : nullptr; };
    using enum OptionField::Kind;
    switch (field.kind) {
      case Byte: return int64_t{scalar(static_cast<int8_t>(field.fallback))};
      case Int: return int64_t{scalar(static_cast<int32_t>(field.fallback))};
      case Long: return scalar(field.fallback);
      case Float: return scalar(0.0F);
      case IntList: return numbers(pointer(static_cast<const flatbuffers::Vector<int32_t>*>(nullptr)));
      case FloatList: return numbers<float>(pointer(static_cast<const flatbuffers::Vector<float>*>(nullptr)));
      default: return text(pointer(static_cast<const flatbuffers::String*>(nullptr)));
    }
  }

  // Fields that the format gained after schema.fbs may change what the operator means.
  static bool has_later_fields(const flatbuffers::Table* options, const std::vector<OptionField>& layout) {
    if (options == nullptr || layout.empty()) return false;
    const int end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(options->GetVTable());
    for (int slot = std::ranges::max(layout, {}, &OptionField::slot).slot + 2; slot < end; slot += 2) {
      if (options->CheckField(static_cast<flatbuffers::voffset_t>(slot))) return true;
    }
    return false;
  }

  // As in the runtimes, a table of another operator's kind counts as none.
  void read_options(const fb::Operator& table, FileOperator& op) {
    const uint8_t number = options_number(op.code);
    const auto stored = static_cast<uint8_t>(table.options_type());
    const auto* options = stored == number ? static_cast<const flatbuffers::Table*>(table.options()) : nullptr;
    for (const OptionField& field : option_layout(number)) op.options.fields[field.name] = setting(options, field);

    op.has_unknown_options = table.more_options_type() != fb::MoreOptions::NONE ||
                             (stored != 0 && op.code > Builtin::RIGHT_SHIFT) ||
                             has_later_fields(options, option_layout(number));
    if (const fb::Composite* composite = table.more_options_as_Composite()) op.options.set("graph", composite->graph());
    if (table.far_options_offset() > 1) {
      op.custom_options = bytes_.slice(table.far_options_offset(), table.far_options_size()).text();
    } else if (const auto* custom = table.custom_options()) {
      op.custom_options.assign(reinterpret_cast<const char*>(custom->data()), custom->size());
    }
    spend(op.custom_options.size());
  }

  // Old files have only the small code, and Circle's own codes are negative in whichever field holds them.
  Builtin builtin(const fb::OperatorCode& code) const {
    const int32_t lower = std::min<int32_t>(code.code(), code.small_code());
    if (lower >= 0) return static_cast<Builtin>(std::max<int32_t>(code.code(), code.small_code()));
    if (format_ == Format::Tflite) malformed("an operator has the code {}", lower);
    return static_cast<Builtin>(code.code() != 0 ? code.code() : lower);
  }

  FileOperator operation(const fb::Operator& table, const Subgraph& graph) {
    const fb::OperatorCode& code = *codes_[checked_index(table.code_index(), codes_.size(), "operator code")];
    FileOperator op{.code = builtin(code),
                    .custom_name = text(code.custom_name()),
                    .version = code.version(),
                    .inputs = tensor_indices(table.inputs(), graph, true),
                    .outputs = tensor_indices(table.outputs(), graph),
                    .intermediates = tensor_indices(table.intermediates(), graph)};
    read_options(table, op);
    return op;
  }

  Subgraph subgraph(const fb::Subgraph& table) {
    Subgraph graph{.name = text(table.name())};
    for (const fb::Tensor* entry : tables_of(table.tensors())) graph.tensors.push_back(tensor(*entry));
    for (const FileTensor& entry : graph.tensors) {
      if (!entry.blocks) continue;
      checked_index(entry.blocks->scales, graph.tensors.size(), "tensor");
      if (entry.blocks->zero_points >= 0) checked_index(entry.blocks->zero_points, graph.tensors.size(), "tensor");
    }
    graph.inputs = tensor_indices(table.inputs(), graph);
    graph.outputs = tensor_indices(table.outputs(), graph);
    for (const fb::Operator* entry : tables_of(table.operators())) graph.operators.push_back(operation(*entry, graph));
    return graph;
  }

  Signature signature(const fb::Signature& table, const File& file) {
    Signature result{text(table.name()), checked_index(table.subgraph(), file.subgraphs.size(), "subgraph")};
    const size_t tensors = file.subgraphs[result.subgraph].tensors.size();
    const auto read_ports = [&](const auto* list, auto& ports) {
      for (const fb::Port* port : tables_of(list)) {
        ports.emplace_back(text(port->name()), checked_index(port->tensor(), tensors, "tensor"));
      }
    };
    read_ports(table.inputs(), result.inputs);
    read_ports(table.outputs(), result.outputs);
    return result;
  }

  const Bytes& bytes_;
  Format format_;
  size_t budget_;
  std::vector<const fb::Buffer*> buffers_;
  std::vector<const fb::OperatorCode*> codes_;
};

}  // namespace

File parse(const Bytes& bytes) {
  const std::string_view identifier = bytes.size() >= 8 ? bytes.text().substr(4, 4) : "";
  if (identifier != "TFL3" && identifier != "CIR0") malformed("not a TFLite or Circle file");

  // Each table takes at least four bytes, unless it is shared.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(bytes.data(), size, 16, std::min<size_t>(size / 4, 4'000'000));
  if (!fb::VerifyModelBuffer(verifier)) malformed("the file is damaged or cut short: its tables do not fit in it");
  return Parser(bytes, identifier == "CIR0" ? Format::Circle : Format::Tflite).parse_model(*fb::GetModel(bytes.data()));
}

}  // namespace sprat::tflite
