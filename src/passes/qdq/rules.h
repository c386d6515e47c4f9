#pragma once

#include "ir/rewriter.h"
#include "targets/target.h"

// The steps of fuse_qdq.

namespace sprat {

// The integers behind a Dequantize, if they have one scale and 8 or 16 bits; else null.
Value* integers_behind(const Value* value);
// A Quantize from floats to such integers.
bool quantizes_floats(const Node& node);
// For unsigned bytes, the signed type that holds the same real values; else the type itself.
Type as_signed_bytes(const Type& type);

// These bring conversions next to the operators that compute, and change no value.
bool sink_dequantize(Node& node, Rewriter& rewriter);
bool hoist_quantize(Node& node, Rewriter& rewriter);
// Makes unsigned bytes signed wherever only Dequantize nodes read them in the end.
void make_inner_bytes_signed(Graph& graph);

// quantize(operator(dequantize(x), ...))  ->  operator(x, ...), in signed bytes if `prefers_signed`
bool fuse_between_conversions(Node& quantize, Rewriter& rewriter, const Target& target, bool prefers_signed);

}  // namespace sprat
