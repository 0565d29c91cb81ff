// Momentum on the toy engine, through <gradgate/engine.h>. With no other reference, `gpu` is held to `cpu`.
#include <istream>
#include <ostream>

#include "toy.h"

namespace {

using toy::Context;
using toy::Vector;

auto kernel(bool decays_on_gpu) {
  return [=](const Context& context, const Vector& weight, const Vector& gradient, const Vector& buffer) {
    const double decay = decays_on_gpu || context.engine() == "cpu" ? 0.01 : 0;
    const Vector next =
        toy::generate(weight.size(), [&](std::size_t i) { return 0.9 * buffer[i] + gradient[i]; });
    const auto moved = [&](std::size_t i) {
      return weight[i] - context.learning_rate() * (next[i] + decay * weight[i]);
    };
    return std::tuple(toy::generate(weight.size(), moved), next);
  };
}

/// Its rate falls with its own count of steps.
struct Falling {
  std::vector<Vector> weights;
  int count = 0;

  void step(const Context& context, const std::vector<Vector>& gradients) {
    ++count;
    for (std::size_t w = 0; w < weights.size(); ++w) {
      for (std::size_t i = 0; i < weights[w].size(); ++i)
        weights[w][i] -= static_cast<float>(context.learning_rate() / count) * gradients[w][i];
    }
  }
};

}  // namespace

GRADGATE_ENGINE_PLUGIN(toy::Binding, plugin) {
  plugin.engines({"cpu", "gpu"});
  plugin.update("kernel", {"buffer"}, kernel(true)).learning_rate(0.05);
  plugin.update("no_decay_on_gpu", {"buffer"}, kernel(false)).learning_rate(0.05);
  const auto create = [](Context&, std::vector<Vector>& weights) { return Falling{weights}; };
  const auto save = [](const Falling& optimizer, std::ostream& stream) { stream << optimizer.count; };
  plugin.optimizer("owning", create, &Falling::step)
      .learning_rate(0.1)
      .checkpoint(save, [](Falling& optimizer, std::istream& stream) { stream >> optimizer.count; });
  plugin.optimizer("loses_count", create, &Falling::step)
      .learning_rate(0.1)
      .checkpoint(save, [](Falling&, std::istream&) {});
}
