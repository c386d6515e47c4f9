#include "ir/attributes.h"

#include <algorithm>

#include "ir/operator.h"
#include "support/error.h"

namespace sprat {

Attributes::Attributes(const Operator& op) : op_(&op), data_(op.make(nullptr)) {}

std::string_view Attributes::name() const {
  if (!op_->is_family) return op_->name;
  const auto member = std::get<EnumField>(fields().at(0).pointer);
  return member.names[*member.value];
}

std::vector<Field> Attributes::fields() const {
  FieldList list;
  op_->list_fields(data_.get(), list);
  return std::move(list.fields);
}

Attributes Attributes::copy() const {
  Attributes other = *this;
  other.data_ = op_->make(data_.get());
  return other;
}

Attributes Attributes::substitute(const DimBindings& bindings) const {
  if (bindings.empty()) return *this;
  const auto bind = [&](std::span<Dim> dims) {
    for (Dim& dim : dims) dim = dim.substitute(bindings);
  };
  Attributes bound = copy();
  for (const Field& field : bound.fields()) {
    if (Dim* const* dim = std::get_if<Dim*>(&field.pointer)) bind({*dim, 1});
    if (Shape* const* shape = std::get_if<Shape*>(&field.pointer)) bind(**shape);
    if (const auto* types = std::get_if<std::vector<Type>*>(&field.pointer)) {
      for (Type& type : **types) bind(type.shape);
    }
  }
  return bound;
}

uint64_t Attributes::hash() const {
  uint64_t hash = std::hash<std::string_view>()(op_->name);
  for (const Field& field : fields()) hash = hash * 1000003 + std::hash<std::string>()(to_string(field));
  return hash;
}

bool operator==(const Attributes& a, const Attributes& b) {
  if (a.op_ != b.op_) return false;
  const auto same = [](const Field& x, const Field& y) { return to_string(x) == to_string(y); };
  return a.data_ == b.data_ || std::ranges::equal(a.fields(), b.fields(), same);
}

void Attributes::refuse_cast(const Operator& wanted) const {
  internal_error("{} was taken for {}", name(), wanted.name);
}

}  // namespace sprat
