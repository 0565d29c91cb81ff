// The "tensors" of a manifest.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "adapters/shader/manifest/node.h"
#include "adapters/shader/program.h"

namespace gradgate::shader {

/// In the order that Program::tensors promises, and with the gradients that they imply.
std::vector<Tensor> read_tensors(const Node& tensors, bool has_backward);

/// Those of an optimiser's update: one parameter, one input that is its gradient, and buffers that start at
/// zero.
std::vector<Tensor> read_update_tensors(const Node& tensors);

/// The index of the tensor that `name` names, or of the one that it is an alias of. Gradients exist only in
/// backward.
std::size_t find_tensor(const Node& name, std::span<const Tensor> tensors, bool in_backward);
/// The same for a name that is part of a node.
std::size_t find_tensor(const Node& name, const std::string& wanted, std::span<const Tensor> tensors,
                        bool in_backward);

}  // namespace gradgate::shader
