// LibTorch as a binding of <gradgate/engine.h>, so that a lambda can be a case's reference:
//
//   .reference<gradgate::engine::LibTorch>([](torch::Tensor a, torch::Tensor b) { return a.mm(b); })
//
// The plugin links LibTorch, of any version, and nothing of gradgate.
#pragma once

#include <torch/csrc/autograd/autograd.h>
#include <torch/types.h>

#include <optional>

#include "context.h"

namespace gradgate::engine {

struct LibTorch {
  using Tensor = torch::Tensor;
  static constexpr bool has_float64 = true;

  static Tensor make(const Array& values, bool differentiable) {
    const auto found = std::ranges::find(types, values.type(), &Pair::first);
    if (found == types.end()) throw Unsupported("the binding of LibTorch has no such type");
    Tensor tensor = torch::empty(values.shape(), found->second);
    std::ranges::copy(values.bytes(), static_cast<std::byte*>(tensor.data_ptr()));
    return tensor.requires_grad_(differentiable);
  }

  static Array read(const Tensor& tensor) {
    const auto found = std::ranges::find(types, tensor.scalar_type(), &Pair::second);
    if (found == types.end()) throw Unsupported("the binding of LibTorch has no such type");
    return Array(tensor.sizes().vec(), found->first, tensor.detach().cpu().contiguous().data_ptr());
  }

  static std::vector<std::optional<Tensor>> differentiate(const std::vector<Tensor>& outputs,
                                                          const std::vector<Tensor>& upstream,
                                                          const std::vector<Tensor>& leaves) {
    std::vector<Tensor> roots;
    std::vector<Tensor> arriving;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].requires_grad()) continue;
      roots.push_back(outputs[i]);
      arriving.push_back(upstream[i]);
    }
    std::vector<std::optional<Tensor>> gradients(leaves.size());
    if (roots.empty()) return gradients;
    const std::vector<Tensor> found = torch::autograd::grad(roots, leaves, arriving, /*retain_graph=*/false,
                                                            /*create_graph=*/false, /*allow_unused=*/true);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (found[i].defined()) gradients[i] = found[i];
    }
    return gradients;
  }

 private:
  using Pair = std::pair<Type, torch::ScalarType>;
  static constexpr std::array<Pair, 7> types{{{float64, torch::kFloat64},
                                              {float32, torch::kFloat32},
                                              {float16, torch::kFloat16},
                                              {bfloat16, torch::kBFloat16},
                                              {int64, torch::kInt64},
                                              {int32, torch::kInt32},
                                              {{kDLBool, 8}, torch::kBool}}};
};

}  // namespace gradgate::engine
