// The rows of the verdict table that concern optimisers.
#pragma once

#include <array>

#include "contracts/support/verdict_table.h"

namespace gradgate::exemptions {

/// `no_descent`: an optimiser's settings may be meant for another loss than gradgate's bowl.
inline constexpr Exemption on_bowl{"on_bowl", Severity::warning};
/// Any failure to resume with bfloat16 weights, to whose type PyTorch's own loader rounds a wider state.
inline constexpr Exemption narrow_weights{"narrow_weights", Severity::warning};
/// `inert`: a switch that gradgate flipped may act only beside another option.
inline constexpr Exemption guessed_switch{"guessed_switch", Severity::warning};
/// `differs`: a plain attribute of a loop's part that reaches nothing saved may be a statistic for the log.
inline constexpr Exemption plain_attribute{"plain_attribute", Severity::warning};

inline constexpr std::array of_optimizers{on_bowl, narrow_weights, guessed_switch, plain_attribute};

}  // namespace gradgate::exemptions
