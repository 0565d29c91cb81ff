#include "adapters/libtorch/surface/registered.h"

#include <torch/nn/module.h>

#include <algorithm>
#include <unordered_map>

namespace gradgate::libtorch {
namespace {

/// For tensors that share memory.
bool same_elements(const torch::Tensor& a, const torch::Tensor& b) {
  return a.is_same(b) || (a.numel() > 0 && a.dtype() == b.dtype() && a.sizes() == b.sizes() &&
                          a.strides() == b.strides() && a.storage_offset() == b.storage_offset());
}

}  // namespace

torch::Tensor as_real(const torch::Tensor& tensor) {
  return tensor.is_complex() ? torch::view_as_real(tensor.resolve_conj()) : tensor;
}

std::vector<Registered> registered_tensors(const torch::nn::Module& module) {
  std::vector<Registered> found;
  std::unordered_map<const void*, std::vector<std::size_t>> by_memory;
  for (const bool buffer : {false, true}) {
    for (const auto& item : buffer ? module.named_buffers() : module.named_parameters()) {
      const torch::Tensor& tensor = item.value();
      auto& neighbours = by_memory[memory_identity(tensor)];
      const auto tie = std::ranges::find_if(
          neighbours, [&](std::size_t index) { return same_elements(found[index].tensors.front(), tensor); });
      if (tie == neighbours.end()) {
        neighbours.push_back(found.size());
        found.push_back({{item.key()}, {tensor}, buffer});
        continue;
      }
      Registered& tied = found[*tie];
      tied.names.push_back(item.key());
      if (std::ranges::none_of(tied.tensors, [&](const auto& other) { return other.is_same(tensor); })) {
        tied.tensors.push_back(tensor);
      }
    }
  }
  return found;
}

torch::Tensor total_gradient(const std::vector<torch::Tensor>& tensors) {
  torch::Tensor total;
  for (const auto& tensor : tensors) {
    if (!tensor.is_leaf() || !tensor.grad().defined()) continue;
    const auto gradient = tensor.grad().detach().to_dense();
    total = total.defined() ? total + gradient : gradient;
  }
  return total;
}

}  // namespace gradgate::libtorch
