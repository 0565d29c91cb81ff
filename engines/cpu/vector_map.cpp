// The float32 formula of each pointwise operation. Highway compiles this file once for each instruction set.
#include <cmath>
#include <stdexcept>

#include "engines/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/vector_map.cpp"
#include <hwy/foreach_target.h>
// These two must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgate::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using engines::Op;
using V = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> floats;

/// Highway's exponential is defined only up to 104, which is already past the overflow of float32.
V exponential(V x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(floats, hn::Min(x, hn::Set(floats, 104))));
}

V either_nan_or(V a, V b, V result) { return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), result); }

void apply_target(Op op, std::int64_t count, const float* as, const float* bs, const float* cs, float* out) {
  const auto vectors = [&](auto formula) HWY_ATTR {
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(floats));
    std::int64_t i = 0;
    for (; i + lanes <= count; i += lanes) {
      const V result =
          formula(hn::LoadU(floats, as + i), hn::LoadU(floats, bs + i), hn::LoadU(floats, cs + i));
      hn::StoreU(result, floats, out + i);
    }
    if (const std::size_t tail = count - i) {
      const V result = formula(hn::LoadN(floats, as + i, tail), hn::LoadN(floats, bs + i, tail),
                               hn::LoadN(floats, cs + i, tail));
      hn::StoreN(result, floats, out + i, tail);
    }
  };
  const auto scalars = [&](float (*formula)(float, float)) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = formula(as[i], bs[i]);
  };
  const V zero = hn::Zero(floats);
  const V one = hn::Set(floats, 1);

// The C library serves where Highway's functions do not cover the whole range with its infinities and NaN.
#define VECTOR(name, formula) \
  case Op::name:              \
    return vectors([&](V a, [[maybe_unused]] V b, [[maybe_unused]] V c) HWY_ATTR { return formula; })
#define SCALAR(name, formula) \
  case Op::name:              \
    return scalars([](float a, [[maybe_unused]] float b) { return formula; })

  switch (op) {
    VECTOR(copy, a);
    VECTOR(neg, hn::Neg(a));
    VECTOR(abs, hn::Abs(a));
    VECTOR(sign, hn::IfThenElseZero(hn::Gt(hn::Abs(a), zero), hn::CopySign(one, a)));
    VECTOR(floor, hn::Floor(a));
    VECTOR(ceil, hn::Ceil(a));
    VECTOR(round, hn::Round(a));
    VECTOR(trunc, hn::Trunc(a));
    VECTOR(sqrt, hn::Sqrt(a));
    VECTOR(exp, exponential(a));
    SCALAR(expm1, std::expm1(a));
    SCALAR(log, std::log(a));
    SCALAR(log1p, std::log1p(a));
    SCALAR(sin, std::sin(a));
    SCALAR(cos, std::cos(a));
    VECTOR(tanh, hn::IfThenElse(hn::IsNaN(a), a, hn::Tanh(floats, a)));
    VECTOR(sigmoid, hn::Div(one, hn::Add(one, exponential(hn::Neg(a)))));
    SCALAR(erf, std::erf(a));
    SCALAR(erfc, std::erfc(a));
    VECTOR(add, hn::Add(a, b));
    VECTOR(sub, hn::Sub(a, b));
    VECTOR(mul, hn::Mul(a, b));
    VECTOR(div, hn::Div(a, b));
    SCALAR(fmod, std::fmod(a, b));
    SCALAR(pow, std::pow(a, b));
    SCALAR(atan2, std::atan2(a, b));
    VECTOR(copysign, hn::CopySign(a, b));
    VECTOR(maximum, either_nan_or(a, b, hn::Max(a, b)));
    VECTOR(minimum, either_nan_or(a, b, hn::Min(a, b)));
    VECTOR(eq, hn::IfThenElseZero(hn::Eq(a, b), one));
    VECTOR(ne, hn::IfThenZeroElse(hn::Eq(a, b), one));
    VECTOR(lt, hn::IfThenElseZero(hn::Lt(a, b), one));
    VECTOR(le, hn::IfThenElseZero(hn::Le(a, b), one));
    VECTOR(tanh_slope, hn::Mul(a, hn::NegMulAdd(b, b, one)));
    VECTOR(sigmoid_slope, hn::Mul(hn::Mul(a, hn::Sub(one, b)), b));
    VECTOR(where, hn::IfThenElse(hn::Eq(a, zero), c, b));
    VECTOR(mul_add, hn::MulAdd(a, b, c));
    VECTOR(sub_mul, hn::Mul(hn::Sub(a, b), c));
    VECTOR(gate, hn::IfThenZeroElse(hn::Le(b, c), a));
    default:
      throw std::logic_error("this operation has no formula for floats");
  }
#undef VECTOR
#undef SCALAR
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace gradgate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgate::cpu {

HWY_EXPORT(apply_target);
HWY_EXPORT(target_name);

void apply(engines::Op op, std::int64_t count, const float* a, const float* b, const float* c, float* out) {
  HWY_DYNAMIC_DISPATCH(apply_target)(op, count, a, b, c, out);
}

const char* vector_target() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace gradgate::cpu
#endif
