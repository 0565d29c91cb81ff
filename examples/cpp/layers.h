// Ordinary LibTorch code, which knows nothing of gradgate.
#pragma once

#include <torch/torch.h>

/// x * sigmoid(x), with a backward that saves only x.
struct Swish : torch::autograd::Function<Swish> {
  static torch::Tensor forward(torch::autograd::AutogradContext* context, const torch::Tensor& x) {
    context->save_for_backward({x});
    return x * x.sigmoid();
  }

  static torch::autograd::tensor_list backward(torch::autograd::AutogradContext* context,
                                               torch::autograd::tensor_list upstream) {
    const auto x = context->get_saved_variables()[0];
    const auto gate = x.sigmoid();
    return {upstream[0] * (gate + x * gate * (1 - gate))};
  }
};

/// A residual feed-forward block.
template <class Activation>
struct Block : torch::nn::Cloneable<Block<Activation>> {
  explicit Block(std::int64_t width) : width(width) { Block::reset(); }

  void reset() override {
    up = this->register_module("up", torch::nn::Linear(width, 4 * width));
    down = this->register_module("down", torch::nn::Linear(4 * width, width));
  }

  torch::Tensor forward(const torch::Tensor& x) { return x + down(Activation::apply(up(x))); }

  std::int64_t width;
  torch::nn::Linear up{nullptr};
  torch::nn::Linear down{nullptr};
};
