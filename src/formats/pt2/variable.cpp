#include "formats/pt2/variable.h"

#include "compose/positions.h"
#include "ops/build.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace sprat::pt2 {

Value* View::written(Builder& b, Value* base, Value* viewed) const {
  if (write) return write(b, base, viewed);
  const Dim count = product(base->shape());
  Value* places = read(b, build::reshape(b, build::iota(b, count, ElementType::I32), base->shape()));
  Value* flat = b.add(ScatterNd{}, {build::reshape(b, base, {count}), build::reshape(b, places, {-1, 1}),
                                    build::reshape(b, viewed, {-1})});
  return build::reshape(b, flat, base->shape());
}

Variable::Variable(Builder& b, Variable& base, View view)
    : value_(view.read(b, base.read(b))),
      writes_(base.root_->writes_),
      root_(base.root_),
      base_(&base),
      depth_(base.depth_ + 1),
      view_(std::move(view)) {
  constexpr int kLongestChain = 2000;
  if (depth_ > kLongestChain) unsupported("more than {} views are taken one of another", kLongestChain);
}

Value* Variable::read(Builder& b) {
  if (writes_ != root_->writes_) {
    value_ = view_.read(b, base_->read(b));
    writes_ = root_->writes_;
  }
  return value_;
}

void Variable::write(Builder& b, Value* value) {
  if (base_ != nullptr) {
    base_->write(b, view_.written(b, base_->read(b), value));
    writes_ = root_->writes_;
  } else {
    ++writes_;
  }
  value_ = value;
}

}  // namespace sprat::pt2
