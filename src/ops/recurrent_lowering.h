#pragma once

#include "ops/program.h"
#include "ops/recurrent.h"

namespace sprat {

void lower_lstm(const Lstm& op, Program& program);
void lower_gru(const Gru& op, Program& program);

}  // namespace sprat
