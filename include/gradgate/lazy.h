// Layers whose shapes are settled by their first input or by torch::load, whichever comes first.
// Link gradgate::surface, which needs only LibTorch.
#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>
#include <torch/types.h>

#include <cstdint>
#include <functional>

namespace gradgate {

/// A tensor without a shape yet, to register as a parameter or buffer. torch::load and clone() settle it.
torch::Tensor unresolved();
bool is_unresolved(const torch::Tensor& tensor);

/// Call this in forward. An unresolved tensor takes `shape`, keeps its type and device, and is filled by
/// `initialise`, with autograd off. A settled one keeps its values; if its shape is another,
/// this throws std::invalid_argument.
void resolve(const torch::Tensor& tensor, torch::IntArrayRef shape,
             const std::function<void(torch::Tensor&)>& initialise);

/// torch::nn::Linear without the number of input features.
struct LazyLinearImpl : torch::nn::Cloneable<LazyLinearImpl> {
  explicit LazyLinearImpl(std::int64_t out_features);
  void reset() override;
  torch::Tensor forward(const torch::Tensor& input);

  std::int64_t out_features;
  torch::Tensor weight;
  torch::Tensor bias;
};
TORCH_MODULE(LazyLinear);

struct LazyConv2dOptions {
  std::int64_t out_channels = 1;
  std::int64_t kernel_size = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t groups = 1;
};

/// torch::nn::Conv2d without the number of input channels.
struct LazyConv2dImpl : torch::nn::Cloneable<LazyConv2dImpl> {
  explicit LazyConv2dImpl(const LazyConv2dOptions& options);
  void reset() override;
  torch::Tensor forward(const torch::Tensor& input);

  LazyConv2dOptions options;
  torch::Tensor weight;
  torch::Tensor bias;
};
TORCH_MODULE(LazyConv2d);

}  // namespace gradgate
