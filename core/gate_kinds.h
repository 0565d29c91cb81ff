// The kinds of finding that speak of what a check left undone.
#pragma once

#include "core/kinds.h"

namespace gradgate::kinds {

inline constexpr Kind passed_over{"passed_over"};  ///< An example or a mode that could not be checked.
inline constexpr Kind unfinished{"unfinished"};    ///< The check ran out of time after it had failed.
inline constexpr Kind unverified{"unverified"};    ///< There are floating tensors, and no verified gradient.

}  // namespace gradgate::kinds
