// Turning a comparison of twins into findings.
#pragma once

#include <string>
#include <vector>

#include "contracts/support/contract.h"
#include "harness/compare/twins.h"

namespace gradgate {

/// A failure whose message goes on from the tensor's label; see find_pattern.
Finding departure(const TwinTensor& tensor);

/// The gradients that depart only because the narrow type cannot hold them. A saturated function's slope,
/// worked out from its rounded value, is such a one, and agrees again where the tensors are smaller.
std::vector<std::string> lost_to_rounding(Rig& wide, Rig& narrow, const std::vector<TwinTensor>& gradients);

}  // namespace gradgate
