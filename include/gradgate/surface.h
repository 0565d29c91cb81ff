// One walk over a module's state, and the four views that are derived from it, so that they cannot disagree.
// Link gradgate::surface, which needs only LibTorch.
#pragma once

#include <torch/nn/module.h>
#include <torch/types.h>

#include <cstdint>
#include <vector>

namespace gradgate {

/// The walk: every parameter, frozen ones too, then every floating buffer, each in the order of registration.
/// A tied tensor comes once; unresolved ones (<gradgate/lazy.h>) are left out.
/// The tensors are the module's own.
std::vector<torch::Tensor> chunks(const torch::nn::Module& module);

/// The number of elements in the walk. A complex element counts as two, here and below.
std::int64_t count(const torch::nn::Module& module);

/// A copy of the walk, end to end, in the widest of its types.
torch::Tensor flat_vector(const torch::nn::Module& module);

/// The inverse of flat_vector. Throws std::invalid_argument, having changed nothing, if the length is wrong.
void set_flat_vector(torch::nn::Module& module, const torch::Tensor& values);

/// Gradients at the positions of flat_vector, with zeros for tensors that have none, such as buffers.
torch::Tensor flat_gradient(const torch::nn::Module& module);

}  // namespace gradgate
