// Arithmetic, comparisons and elementary functions.
#include <ATen/MemoryOverlap.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Row {
  const char* name;
  Op op;
};

/// Operators that are one kernel, with the same operands.
constexpr Row unary[] = {
    {"neg", Op::neg},     {"abs", Op::abs},   {"sign", Op::sign},      {"sgn", Op::sign},
    {"floor", Op::floor}, {"ceil", Op::ceil}, {"round", Op::round},    {"trunc", Op::trunc},
    {"sqrt", Op::sqrt},   {"exp", Op::exp},   {"expm1", Op::expm1},    {"log", Op::log},
    {"log1p", Op::log1p}, {"sin", Op::sin},   {"cos", Op::cos},        {"tanh", Op::tanh},
    {"erf", Op::erf},     {"erfc", Op::erfc}, {"sigmoid", Op::sigmoid}};
constexpr Row binary[] = {{"mul.Tensor", Op::mul},           {"mul.Scalar", Op::mul},
                          {"div.Tensor", Op::div},           {"div.Scalar", Op::div},
                          {"fmod.Tensor", Op::fmod},         {"atan2", Op::atan2},
                          {"copysign.Tensor", Op::copysign}, {"maximum", Op::maximum},
                          {"minimum", Op::minimum},          {"clamp_min", Op::maximum},
                          {"clamp_min.Tensor", Op::maximum}, {"clamp_max", Op::minimum},
                          {"clamp_max.Tensor", Op::minimum}, {"bitwise_and.Tensor", Op::bit_and},
                          {"bitwise_or.Tensor", Op::bit_or}, {"bitwise_xor.Tensor", Op::bit_xor},
                          {"tanh_backward", Op::tanh_slope}, {"sigmoid_backward", Op::sigmoid_slope}};
constexpr Row comparisons[] = {{"eq", Op::eq}, {"ne", Op::ne}, {"lt", Op::lt}, {"le", Op::le}};
constexpr Row mirrored_comparisons[] = {{"gt", Op::lt}, {"ge", Op::le}};
constexpr Row logical[] = {
    {"logical_and", Op::bit_and}, {"logical_or", Op::bit_or}, {"logical_xor", Op::bit_xor}};

Tensor scaled_sum(const Value& a, const Value& b, const Scalar& alpha) {
  return alpha.equal(1) ? map(Op::add, a, b) : map_as(promoted(a, b), Op::mul_add, b, alpha, a);
}

Tensor scaled_difference(const Value& a, const Value& b, const Scalar& alpha) {
  return alpha.equal(1) ? map(Op::sub, a, b) : scaled_sum(a, b, -alpha);
}

Tensor in_place(const Tensor& self, Op op, const Value& a, const Value& b, const Value& c = {}) {
  at::assert_no_internal_overlap(self);
  TORCH_CHECK(c10::canCast(promoted(a, b, c), self.scalar_type()), "result type ", promoted(a, b, c),
              " can't be cast to the desired output type ", self.scalar_type());
  return map_into(self, op, a, b, c);
}

/// For a formula that calls operators on a value that may be a number.
Tensor as_tensor(const Value& value, const Tensor& like) {
  return value.tensor.defined() ? value.tensor : at::scalar_tensor(value.number, like.options());
}

/// Where fmod's result has the sign of `a`, and Python's would have that of `b`.
Tensor wraps(const Tensor& rest, const Value& b) {
  return (rest != 0) & ((rest < 0) != (as_tensor(b, rest) < 0));
}

Tensor remainder(const Value& a, const Value& b) {
  const Tensor rest = map(Op::fmod, a, b);
  return choose(wraps(rest, b), map(Op::add, rest, b), rest);
}

Tensor rounded_quotient(const Value& a, const Value& b, const std::optional<std::string>& rounding) {
  if (!rounding) return map(Op::div, a, b);
  const bool real = at::isFloatingType(promoted(a, b));
  if (*rounding == "trunc" && !real) return map(Op::quotient, a, b);
  const Tensor rest = map(Op::fmod, a, b);
  if (*rounding == "trunc") {
    // A GPU's division may put 6 / 3 just below 2.
    const Tensor quotient = map(Op::div, a, b);
    return choose(rest == 0, quotient.round(), quotient.trunc());
  }
  const Tensor truncated = real ? map(Op::div, map(Op::sub, a, rest), b).round() : map(Op::quotient, a, b);
  const Tensor floored = map(Op::sub, truncated, wraps(rest, b));
  return real ? choose(rest.isnan(), map(Op::div, a, b), floored) : floored;
}

Tensor power(const Value& base, const Value& exponent) {
  const bool real = at::isFloatingType(promoted(base, exponent));
  if (!exponent.tensor.defined() && base.tensor.defined() && promoted(base, exponent) == promoted(base)) {
    const Tensor& x = base.tensor;
    if (exponent.number.equal(1)) return x.clone();
    if (exponent.number.equal(2)) return x * x;
    if (exponent.number.equal(3)) return x * x * x;
    if (exponent.number.equal(0.5)) return x.sqrt();
    if (exponent.number.equal(-0.5)) return x.rsqrt();
  }
  if (!real) throw Declined();
  return map(Op::pow, base, exponent);
}

Tensor clamp(const Tensor& self, const std::optional<Value>& low, const std::optional<Value>& high) {
  TORCH_CHECK(low || high, "clamp needs a lower or an upper bound");
  const Tensor raised = low ? map(Op::maximum, self, *low) : self;
  return high ? map(Op::minimum, raised, *high) : raised;
}

/// From the nearer end, so that a weight of 0 or 1 gives that end exactly.
Tensor lerp(const Tensor& start, const Tensor& end, const Value& weight) {
  const Tensor span = end - start;
  const Tensor wide = as_tensor(weight, span);
  return choose(wide.abs() < 0.5, map(Op::mul_add, span, wide, start), map(Op::mul_add, span, wide - 1, end));
}

Tensor log_add_exp(const Tensor& a, const Tensor& b) {
  const Tensor gap = choose(a == b, 0.0, -(a - b).abs());
  return at::maximum(a, b) + gap.exp().log1p();
}

Tensor x_log_y(const Value& factor, const Value& argument) {
  const Tensor like = (factor.tensor.defined() ? factor : argument).tensor.to(at::kFloat);
  const Tensor x = as_tensor(factor, like);
  const Tensor y = as_tensor(argument, like);
  return choose((x == 0) & ~y.isnan(), 0.0, x * y.log());
}

Tensor hypot(const Tensor& a, const Tensor& b) {
  const Tensor large = at::maximum(a.abs(), b.abs());
  const Tensor ratio = choose(a.abs() == b.abs(), 1.0, at::minimum(a.abs(), b.abs()) / large);
  return large * map(Op::mul_add, ratio, ratio, 1).sqrt();
}

/// e^|x| / 2, which is finite a little further out than e^|x|.
Tensor half_exp(const Tensor& x) {
  const Tensor root = (x.abs() * 0.5).exp();
  return root * 0.5 * root;
}

/// Beyond this, sinh and cosh are half_exp in float32, and beyond its exponential their inverses are ln 2x.
constexpr double far_out = 16;

Tensor hyperbolic_sine(const Tensor& x) {
  return choose(x.abs() > far_out, at::copysign(half_exp(x), x), x.expm1() * 0.5 - (-x).expm1() * 0.5);
}

Tensor hyperbolic_cosine(const Tensor& x) {
  return choose(x.abs() > far_out, half_exp(x), x.exp() * 0.5 + (-x).exp() * 0.5);
}

/// ln(1 + excess), where 1 + excess tends to 2x, which may overflow.
Tensor inverse_hyperbolic(const Tensor& x, const Tensor& excess) {
  return choose(x > std::exp(far_out), x.log() + std::numbers::ln2, excess.log1p());
}

Tensor logit(const Tensor& self, std::optional<double> margin) {
  Tensor p = self.to(at::kFloat);
  // Unlike clamp, the lower bound wins if the two cross.
  if (margin && *margin >= 0) p = choose(p < *margin, *margin, p.clamp_max(1 - *margin));
  return (p / (1 - p)).log();
}

Tensor logit_backward(const Tensor& grad, const Tensor& p, std::optional<double> margin) {
  const bool clamped = margin && *margin >= 0;
  const double low = clamped ? *margin : 0;
  return choose((p < low) | (p > 1 - low), clamped ? 0.0 : std::nan(""), grad / (p * (1 - p)));
}

Tensor nan_to_num(const Tensor& x, std::optional<double> nan, std::optional<double> high,
                  std::optional<double> low) {
  if (!x.is_floating_point()) return x.clone();
  constexpr double largest = std::numeric_limits<float>::max();
  const Tensor bounded =
      choose(x == infinity, high.value_or(largest), choose(x == -infinity, low.value_or(-largest), x));
  return choose(x.isnan(), nan.value_or(0), bounded);
}

void define_single_kernels() {
  for (const Row& row : unary) define(row.name, [row](const Value& a) { return map(row.op, a); });
  for (const Row& row : binary)
    define(row.name, [row](const Value& a, const Value& b) { return map(row.op, a, b); });
  for (const std::string overload : {".Tensor", ".Scalar"}) {
    for (const Row& row : comparisons) {
      define(row.name + overload,
             [row](const Value& a, const Value& b) { return map_as(at::kBool, row.op, a, b); });
    }
    for (const Row& row : mirrored_comparisons) {
      define(row.name + overload,
             [row](const Value& a, const Value& b) { return map_as(at::kBool, row.op, b, a); });
    }
  }
  for (const Row& row : logical) {
    define(row.name,
           [row](const Tensor& a, const Tensor& b) { return map(row.op, a.to(at::kBool), b.to(at::kBool)); });
  }
}

void define_arithmetic() {
  for (const std::string overload : {".Tensor", ".Scalar"}) {
    define("add" + overload, scaled_sum);
    define("sub" + overload, scaled_difference);
    define("rsub" + overload, [](const Value& a, const Value& b, const Scalar& alpha) {
      return scaled_difference(b, a, alpha);
    });
    define("div" + overload + "_mode", rounded_quotient);
    define("lerp" + overload, lerp);
    // Gradients accumulate and optimisers step through these,
    // so they save the copy that a derived variant makes.
    define("add_" + overload, [](const Tensor& self, const Value& b, const Scalar& alpha) {
      return in_place(self, Op::mul_add, b, alpha.equal(1) ? Scalar(true) : alpha, self);
    });
    define("mul_" + overload,
           [](const Tensor& self, const Value& b) { return in_place(self, Op::mul, self, b); });
    define("fill_" + overload,
           [](const Tensor& self, const Value& value) { return map_into(self, Op::copy, value); });
    define("masked_fill" + overload, [](const Tensor& self, const Tensor& mask, const Value& value) {
      TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_fill only supports boolean masks, not ",
                  mask.scalar_type());
      const bool exact = self.is_floating_point() || value.tensor.defined();
      return map_as(self.scalar_type(), Op::where, mask, exact ? value : Value(value.number.toLong()), self);
    });
  }
  define("zero_", [](const Tensor& self) { return map_into(self, Op::copy, 0); });
  define("where.self", choose);
  define("clamp", clamp);
  define("clamp.Tensor", clamp);
  define("floor_divide", [](const Value& a, const Value& b) { return rounded_quotient(a, b, "floor"); });
  define("remainder.Tensor", remainder);
  define("remainder.Scalar_Tensor", remainder);
  define("addcmul", [](const Value& a, const Value& b, const Value& c, const Scalar& factor) {
    return map(Op::mul_add, factor.equal(1) ? b : Value(map(Op::mul, b, factor)), c, a);
  });
  define("addcdiv", [](const Value& a, const Value& b, const Value& c, const Scalar& factor) {
    return map(Op::mul_add, map(Op::div, b, c), factor, a);
  });
  define("fmax", [](const Tensor& a, const Tensor& b) { return choose(a.isnan() | (b > a), b, a); });
  define("fmin", [](const Tensor& a, const Tensor& b) { return choose(a.isnan() | (b < a), b, a); });
  define("frac", [](const Tensor& x) { return x - x.trunc(); });
  define("reciprocal", [](const Tensor& x) { return map(Op::div, 1, x); });
  define("logical_not", [](const Tensor& x) { return x == 0; });
  define("bitwise_not",
         [](const Tensor& x) { return x.scalar_type() == at::kBool ? x == 0 : map(Op::bit_xor, x, -1); });
  define("isnan", [](const Tensor& x) { return x != x; });  // NOLINT(misc-redundant-expression)
  define("isposinf", [](const Tensor& x) { return x == infinity; });
  define("isneginf", [](const Tensor& x) { return x == -infinity; });
  define("signbit", [](const Tensor& x) { return map(Op::copysign, 1, x) < 0; });
  define("nan_to_num", nan_to_num);
}

/// For a function of real numbers, to which integers are converted first.
void define_real(const char* name, Tensor (*formula)(const Tensor&)) {
  define(name, [formula](const Tensor& x) { return formula(x.to(at::kFloat)); });
}

void define_functions() {
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  for (const char* name : {"pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar"}) define(name, power);
  define_real("rsqrt", [](const Tensor& x) { return x.sqrt().reciprocal(); });
  define_real("exp2", [](const Tensor& x) { return map(Op::pow, 2, x); });
  define_real("log2", [](const Tensor& x) { return x.log() / ln2; });
  define_real("log10", [](const Tensor& x) { return x.log() / ln10; });
  define("logaddexp", log_add_exp);
  define("xlogy.Tensor", x_log_y);
  define("hypot", hypot);
  define_real("tan", [](const Tensor& x) { return x.sin() / x.cos(); });
  define_real("atan", [](const Tensor& x) { return map(Op::atan2, x, 1); });
  define_real("asin", [](const Tensor& x) { return at::atan2(x, ((1 - x) * (1 + x)).sqrt()); });
  define_real("acos", [](const Tensor& x) { return at::atan2(((1 - x) * (1 + x)).sqrt(), x); });
  define_real("sinh", hyperbolic_sine);
  define_real("cosh", hyperbolic_cosine);
  define_real("asinh", [](const Tensor& x) {
    const Tensor size = x.abs();
    return at::copysign(inverse_hyperbolic(size, size + x * x / (1 + (x * x + 1).sqrt())), x);
  });
  define_real("acosh",
              [](const Tensor& x) { return inverse_hyperbolic(x, x - 1 + (x - 1).sqrt() * (x + 1).sqrt()); });
  define_real("sinc", [](const Tensor& x) { return choose(x == 0, 1.0, (x * pi).sin() / (x * pi)); });
  define("logit", logit);
  define("logit_backward", logit_backward);
  define_real("atanh", [](const Tensor& x) { return (x.log1p() - (-x).log1p()) * 0.5; });
}

}  // namespace

void define_pointwise() {
  define_single_kernels();
  define_arithmetic();
  define_functions();
}

}  // namespace gradgate::bridge
