#include "adapters/libtorch/surface/registered.h"

#include <torch/nn/module.h>

#include <algorithm>
#include <unordered_map>

namespace gradgate::libtorch {
namespace {

/// For tensors that share memory.
bool same_elements(const torch::Tensor& a, const torch::Tensor& b) {
  if (a.is_same(b)) return true;
  if (a.numel() == 0 || a.numel() != b.numel() || a.dtype() != b.dtype() ||
      a.storage_offset() != b.storage_offset())
    return false;
  // A weight and a parameter of its transpose hold the same ones in another order.
  return (a.sizes() == b.sizes() && a.strides() == b.strides()) ||
         (a.is_non_overlapping_and_dense() && b.is_non_overlapping_and_dense());
}

}  // namespace

torch::Tensor as_real(const torch::Tensor& tensor) {
  return tensor.is_complex() ? torch::view_as_real(tensor.resolve_conj()) : tensor;
}

torch::Tensor as_seen_by(const torch::Tensor& values, const torch::Tensor& from, const torch::Tensor& to) {
  if (from.is_same(to) || (from.sizes() == to.sizes() && from.strides() == to.strides())) return values;
  const auto in_memory = torch::empty_strided(from.sizes(), from.strides(), values.options()).copy_(values);
  return in_memory.as_strided(to.sizes(), to.strides());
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
    const auto gradient = as_seen_by(tensor.grad().detach().to_dense(), tensor, tensors.front());
    total = total.defined() ? total + gradient : gradient;
  }
  return total;
}

}  // namespace gradgate::libtorch
