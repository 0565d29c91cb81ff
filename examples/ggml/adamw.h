// ggml's AdamW step, with its settings laid out as ggml-opt lays them out.
#pragma once

#include <array>
#include <cmath>

#include "graph.h"

inline auto adamw_step(float weight_decay) {
  return [weight_decay](Graph& g, const gradgate::engine::Context& context, ggml_tensor* weight,
                        ggml_tensor* gradient, ggml_tensor* mean, ggml_tensor* square) {
    constexpr float beta1 = 0.9F;
    constexpr float beta2 = 0.999F;
    const auto step = static_cast<float>(context.step());
    const std::array settings{static_cast<float>(context.learning_rate()),
                              beta1,
                              beta2,
                              1e-8F,
                              weight_decay,
                              1 / (1 - std::pow(beta1, step)),
                              1 / (1 - std::pow(beta2, step))};
    ggml_set_param(weight);
    return ggml_opt_step_adamw(g, weight, gradient, mean, square, g.make({{7}, settings.data()}, false));
  };
}
