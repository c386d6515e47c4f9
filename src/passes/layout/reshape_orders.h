#pragma once

#include <optional>

#include "ir/dim.h"

// How a transpose gets past a reshape.

namespace sprat {

// The order of `to` such that transposing by `order` and then reshaping equals reshaping and then transposing by it.
// There is none if `order` parts axes that the reshape joins.
std::optional<Ints> order_across_reshape(Shape from, Shape to, const Ints& order);

// For a reshape that joins the last axes of `shape` into `features`, and an order that moves only those axes: which
// feature comes to each place.
std::optional<Ints> feature_order(const Shape& shape, const Dim& features, const Ints& order);

}  // namespace sprat
