// A LibTorch lambda as the reference.
#include <gradgate/engine/libtorch.h>

#include "toy.h"

using toy::Vector;

GRADGATE_ENGINE_PLUGIN(toy::Binding, plugin) {
  plugin.engines({"mine"});
  const auto add = [&](const char* name, double forward_factor, double backward_factor) {
    plugin
        .op(name,
            [=](const Vector& x, const Vector& weight) { return scaled(times(x, weight), forward_factor); })
        .input("x", {"n"})
        .parameter("weight", {"n"})
        .sweep("n", {5, 2})
        .backward([=](const Vector& dy, const Vector& x, const Vector& weight) {
          return std::pair(times(dy, weight), scaled(times(dy, x), backward_factor));
        })
        .reference<gradgate::engine::LibTorch>(
            [](const torch::Tensor& x, const torch::Tensor& weight) { return x * weight; });
  };
  add("right", 1, 1);
  add("wrong_forward", -1, 1);
  add("wrong_backward", 1, 1.01);
}
