#include <gradgate/lazy.h>
#include <gradgate/surface.h>

#include <stdexcept>
#include <string>

#include "adapters/libtorch/surface/registered.h"

namespace gradgate {
namespace {

using libtorch::as_real;

std::vector<libtorch::Registered> walk(const torch::nn::Module& module) {
  auto state = libtorch::registered_tensors(module);
  std::erase_if(state, [](const libtorch::Registered& entry) {
    const auto& tensor = entry.tensors.front();
    return is_unresolved(tensor) || !(tensor.is_floating_point() || tensor.is_complex());
  });
  return state;
}

torch::Tensor end_to_end(std::vector<torch::Tensor> parts) {
  const torch::NoGradGuard no_grad;
  for (auto& part : parts) part = as_real(part.to_dense()).reshape(-1);
  return parts.empty() ? torch::empty({0}) : torch::cat(parts);
}

}  // namespace

std::vector<torch::Tensor> chunks(const torch::nn::Module& module) {
  std::vector<torch::Tensor> tensors;
  for (const auto& entry : walk(module)) tensors.push_back(entry.tensors.front());
  return tensors;
}

std::int64_t count(const torch::nn::Module& module) {
  std::int64_t total = 0;
  for (const auto& chunk : chunks(module)) total += as_real(chunk).numel();
  return total;
}

torch::Tensor flat_vector(const torch::nn::Module& module) { return end_to_end(chunks(module)); }

void set_flat_vector(torch::nn::Module& module, const torch::Tensor& values) {
  if (values.numel() != count(module)) {
    throw std::invalid_argument("set_flat_vector: the vector has " + std::to_string(values.numel()) +
                                " elements, but " + module.name() + " has " + std::to_string(count(module)));
  }
  const torch::NoGradGuard no_grad;
  const auto flat = values.reshape(-1);
  std::int64_t offset = 0;
  for (const auto& chunk : chunks(module)) {
    const auto target = as_real(chunk);
    const auto part = flat.narrow(0, offset, target.numel()).view(target.sizes());
    target.copy_(target.is_sparse() ? part.to_sparse(target.sparse_dim()) : part);
    offset += target.numel();
  }
}

torch::Tensor flat_gradient(const torch::nn::Module& module) {
  std::vector<torch::Tensor> parts;
  for (const auto& entry : walk(module)) {
    const auto gradient = libtorch::total_gradient(entry.tensors);
    parts.push_back(gradient.defined() ? gradient : torch::zeros_like(entry.tensors.front()));
  }
  return end_to_end(std::move(parts));
}

}  // namespace gradgate
