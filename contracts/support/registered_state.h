// Comparing the tensors that two instances of a layer hold.
#pragma once

#include <string>
#include <vector>

#include "contracts/support/contract.h"

namespace gradgate {

/// The parameters and buffers of `copy` that are missing, extra, or unlike those of `original` in shape or
/// values. `copy_is` is such as "the clone".
std::vector<Finding> compare_registered(const Rig& original, const Rig& copy, const std::string& copy_is);

/// The unregistered tensors whose values differ between two instances, or that only one of them has.
std::vector<HiddenTensor> differing_hidden_tensors(Rig& one, Rig& other);

/// Explains a difference in what two instances compute, when their registered tensors are equal.
std::vector<Finding> blame_unregistered(Rig& original, Rig& copy, const Difference& difference,
                                        const std::string& lead);

}  // namespace gradgate
