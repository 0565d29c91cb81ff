// The values that a caller could give an input, going by its example.
#pragma once

#include "harness/subject/snapshot.h"

namespace gradgate {

bool is_whole(const Values& values);

/// Whether other values keep all that is special about the example's: within [-1, 1], of one sign, unit rows,
/// a simplex or its logarithm, determinant 1, sorted, symmetric or triangular, or a permutation. That all are
/// above zero is not kept, since it would hide real faults.
bool is_in_domain(const Slot& slot, const Values& example, const Values& other);

}  // namespace gradgate
