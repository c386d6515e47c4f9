#include "formats/tflite/file/option_layout.h"

#include <flatbuffers/reflection_generated.h>
#include <schema_bfbs_generated.h>

#include <array>

#include "support/bytes.h"

namespace sprat::tflite {
namespace {

OptionField::Kind kind_of_field(const reflection::Type& type) {
  using enum OptionField::Kind;
  switch (type.base_type()) {
    case reflection::Int: return Int;
    case reflection::Long: return Long;
    case reflection::Float: return Float;
    case reflection::String: return Text;
    case reflection::Vector: return type.element() == reflection::Float ? FloatList : IntList;
    default: return Byte;
  }
}

std::array<std::vector<OptionField>, 256> load_option_layouts() {
  const Bytes aligned = Bytes::copy_of(fb::ModelBinarySchema::data(), fb::ModelBinarySchema::size());
  const reflection::Schema& schema = *reflection::GetSchema(aligned.data());
  std::array<std::vector<OptionField>, 256> layouts;
  for (const reflection::EnumVal* member : *schema.enums()->LookupByKey("sprat.tflite.fb.Options")->values()) {
    if (member->value() == 0) continue;
    for (const reflection::Field* field : *schema.objects()->Get(member->union_type()->index())->fields()) {
      if (field->deprecated()) continue;
      layouts.at(member->value())
          .push_back({field->name()->str(), kind_of_field(*field->type()), field->offset(), field->default_integer()});
    }
  }
  return layouts;
}

}  // namespace

const std::vector<OptionField>& option_layout(uint8_t number) {
  static const auto kLayouts = load_option_layouts();
  return kLayouts[number];
}

}  // namespace sprat::tflite
