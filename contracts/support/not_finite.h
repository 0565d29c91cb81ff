// Findings about NaN and infinity.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

inline constexpr const char* gradient_not_finite_hint =
    "look for a square root, norm or division at zero, or an overflow in a branch that is not selected: "
    "backward multiplies it by 0, which gives NaN";

/// Names the first of these elements of a reading, if there are any. `where` is such as "as built".
std::optional<Finding> first_not_finite(const Reading& reading, Occurrences bad, std::string_view where);

}  // namespace gradgate
