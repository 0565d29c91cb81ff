// Activations, softmax and dropout. At a kink each backward takes the same side as LibTorch's.
#include <numbers>

#include "engines/bridge/counters.h"
#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

/// The argument of the tanh that approximates GELU is x * (gelu_linear + gelu_cubic * x²).
constexpr double gelu_linear = sqrt2 * inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_linear;

/// The probability that GELU multiplies by. Neither form cancels for very negative x, as 1 + erf would.
Tensor gelu_gate(const Tensor& x, const std::string& approximation) {
  if (approximation == "none") return (x * (-1 / sqrt2)).erfc() * 0.5;
  return (x * map(Op::mul_add, x * x, 2 * gelu_cubic, 2 * gelu_linear)).sigmoid();
}

Tensor gelu_backward(const Tensor& grad, const Tensor& x, const std::string& approximation) {
  const Tensor gate = gelu_gate(x, approximation);
  const Tensor gate_slope =
      approximation == "none"
          ? (x * x * -0.5).exp() * (inv_sqrtpi / sqrt2)
          : map(Op::sigmoid_slope, map(Op::mul_add, x * x, 6 * gelu_cubic, 2 * gelu_linear), gate);
  return grad * map(Op::mul_add, x, gate_slope, gate);
}

Tensor elu(const Tensor& x, double alpha, double scale, double input_scale) {
  return choose(x > 0, x * scale, (x * input_scale).expm1() * (alpha * scale));
}

Tensor elu_backward(const Tensor& grad, double alpha, double scale, double input_scale, bool is_result,
                    const Tensor& saved) {
  const Tensor below = is_result ? saved + alpha * scale : (saved * input_scale).exp() * (alpha * scale);
  return grad * choose(saved <= 0, below * input_scale, scale);
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  const Tensor scaled = x * beta;
  return choose(scaled > threshold, x, scaled.exp().log1p() / beta);
}

Tensor softplus_backward(const Tensor& grad, const Tensor& x, double beta, double threshold) {
  const Tensor scaled = x * beta;
  return choose(scaled > threshold, grad, grad * scaled.sigmoid());
}

Tensor mish_gate(const Tensor& x) { return x.exp().log1p().tanh(); }

Tensor hard_gate(const Tensor& x) { return (x + 3).clamp(0, 6) / 6; }

Tensor outside_shrink_band(const Tensor& values, const Tensor& x, double lambda) {
  return map(Op::gate, values, x.abs(), lambda);
}

Tensor leaky(const Tensor& values, const Tensor& x, const Value& slope) {
  return choose(x > 0, values, map(Op::mul, values, slope));
}

/// LibTorch draws a slope for each element that is not positive, so the draws depend on the input's signs.
Tensor rrelu(const Tensor& x, const Tensor& noise, double lower, double upper, bool training,
             const std::optional<at::Generator>& generator) {
  if (!training) return leaky(x, x, (lower + upper) / 2);
  const Tensor signs = x.sign();
  const TransferAccount account(&Counters::draws);
  Tensor slopes = at::empty(x.sizes(), at::kFloat);
  at::rrelu_with_noise(signs.cpu(), slopes, lower, upper, true, generator);
  return x * noise.copy_(slopes);
}

/// The same calls as at::dropout makes on the CPU, and so the same draws.
Tensors dropout(const Tensor& x, double probability, std::optional<bool> training) {
  if (!training.value_or(true)) return {x.clone(), at::ones_like(x, at::kBool)};
  const Tensor kept = at::empty_like(x).bernoulli_(1 - probability);
  return {x * (kept * (probability < 1 ? 1 / (1 - probability) : 0)), kept.to(at::kBool)};
}

Tensor less_maximum(const Tensor& x, std::int64_t dim) {
  return x.numel() == 0 ? x.clone() : x - x.amax(dim, true);
}

void define_softmax() {
  define("_softmax", [](const Tensor& x, std::int64_t dim) {
    const Tensor weights = less_maximum(x, dim).exp();
    return (weights / weights.sum(dim, true)).contiguous();
  });
  define("_softmax_backward_data", [](const Tensor& grad, const Tensor& y, std::int64_t dim) {
    return map(Op::sub_mul, grad, (grad * y).sum(dim, true), y);
  });
  define("_log_softmax", [](const Tensor& x, std::int64_t dim) {
    const Tensor shifted = less_maximum(x, dim);
    return (shifted - shifted.exp().sum(dim, true).log()).contiguous();
  });
  define("_log_softmax_backward_data", [](const Tensor& grad, const Tensor& y, std::int64_t dim) {
    return grad - y.exp() * grad.sum(dim, true);
  });
}

void define_piecewise_linear() {
  define("relu", [](const Tensor& x) { return map(Op::maximum, x, 0); });
  define("threshold", [](const Tensor& x, const Scalar& limit, const Value& value) {
    return choose(x <= limit, value, x);
  });
  define("threshold_backward",
         [](const Value& grad, const Value& x, const Value& limit) { return map(Op::gate, grad, x, limit); });
  define("leaky_relu", [](const Tensor& x, const Value& slope) { return leaky(x, x, slope); });
  define("leaky_relu_backward", leaky);
  define("_prelu_kernel", [](const Tensor& x, const Value& slope) { return leaky(x, x, slope); });
  define("_prelu_kernel_backward", [](const Tensor& grad, const Tensor& x, const Tensor& slope) {
    return Tensors{leaky(grad, x, slope), choose(x > 0, 0.0, x * grad)};
  });
  define("rrelu_with_noise", rrelu);
  define("hardtanh",
         [](const Tensor& x, const Scalar& low, const Scalar& high) { return x.clamp(low, high); });
  define("hardtanh_backward", [](const Tensor& grad, const Tensor& x, double low, double high) {
    return choose((x <= low) | (x >= high), 0.0, grad);
  });
  define("hardsigmoid", hard_gate);
  define("hardsigmoid_backward",
         [](const Tensor& grad, const Tensor& x) { return choose(x.abs() < 3, grad / 6, 0.0); });
  define("hardshrink", [](const Tensor& x, double lambda) { return outside_shrink_band(x, x, lambda); });
  define("softshrink", [](const Tensor& x, double lambda) { return x - x.clamp(-lambda, lambda); });
  define("hardshrink_backward", outside_shrink_band);
  define("softshrink_backward", outside_shrink_band);
}

void define_curved() {
  define("gelu",
         [](const Tensor& x, const std::string& approximation) { return x * gelu_gate(x, approximation); });
  define("gelu_backward", gelu_backward);
  define("elu", elu);
  define("elu_backward", elu_backward);
  define("softplus", softplus);
  define("softplus_backward", softplus_backward);
  define("silu", [](const Tensor& x) { return x * x.sigmoid(); });
  define("silu_backward", [](const Tensor& grad, const Tensor& x) {
    const Tensor gate = x.sigmoid();
    return grad * (gate + map(Op::sigmoid_slope, x, gate));
  });
  define("mish", [](const Tensor& x) { return x * mish_gate(x); });
  define("mish_backward", [](const Tensor& grad, const Tensor& x) {
    const Tensor gate = mish_gate(x);
    return grad * (gate + map(Op::tanh_slope, x * x.sigmoid(), gate));
  });
  define("hardswish", [](const Tensor& x) { return x * hard_gate(x); });
  define("hardswish_backward", [](const Tensor& grad, const Tensor& x) {
    return map(Op::gate, choose(x < 3, grad * (x / 3 + 0.5), grad), x, -3);
  });
  define("log_sigmoid_forward", [](const Tensor& x) {
    const Tensor decay = (-x.abs()).exp();
    return Tensors{x.clamp_max(0) - decay.log1p(), decay};
  });
  define("log_sigmoid_backward", [](const Tensor& grad, const Tensor& x) { return grad * (-x).sigmoid(); });
  compose("glu", [](const Tensor& x, std::int64_t dim) {
    TORCH_CHECK(x.size(dim) % 2 == 0, "Halving dimension must be even, but dimension ", dim, " is size ",
                x.size(dim));
    const Tensors halves = x.chunk(2, dim);
    return halves[0] * halves[1].sigmoid();
  });
}

}  // namespace

void define_activations() {
  define_piecewise_linear();
  define_curved();
  define_softmax();
  compose("native_dropout", dropout);
}

}  // namespace gradgate::bridge
