// The formula of each pointwise operation, as the functions NAME_of(a, b, c).
#include "functions.glsl"

#define REAL(name, formula) float name##_of(float a, float b, float c) { return formula; }
#define INTEGER(name, formula) int64_t name##_of(int64_t a, int64_t b, int64_t c) { return formula; }
#define BOTH(name, formula) REAL(name, formula) INTEGER(name, formula)

bool ordered(float a, float b) { return !is_nan(a) && !is_nan(b); }

float difference_times(float a, float b, float c) {
  precise float product = (a - b) * c;
  return product;
}

// By magnitudes, because the remainder of a negative number is undefined in GLSL.
int64_t quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  int64_t size = int64_t(uint64_t(abs(a)) / uint64_t(abs(b)));
  return (a < 0) == (b < 0) ? size : -size;
}

BOTH(copy, a)
BOTH(abs, abs(a))
BOTH(add, a + b)
BOTH(sub, a - b)
BOTH(mul, a * b)
BOTH(mul_add, a * b + c)

REAL(neg, uintBitsToFloat(floatBitsToUint(a) ^ 0x80000000u))
REAL(sign, is_nan(a) ? 0 : sign(a))
REAL(floor, floor(a))
REAL(ceil, ceil(a))
REAL(round, roundEven(a))
REAL(trunc, trunc(a))
REAL(sqrt, a < 0 ? NAN : sqrt(a))
REAL(exp, real_exp(a))
REAL(expm1, real_expm1(a))
REAL(log, real_log(a))
REAL(log1p, real_log1p(a))
REAL(sin, real_sin(a))
REAL(cos, real_cos(a))
REAL(tanh, real_tanh(a))
REAL(sigmoid, real_sigmoid(a))
REAL(erf, real_erf(a))
REAL(erfc, real_erfc(a))
REAL(div, a / b)
REAL(fmod, real_fmod(a, b))
REAL(pow, real_pow(a, b))
REAL(atan2, real_atan2(a, b))
REAL(copysign, copy_sign(a, b))
REAL(maximum, larger(a, b))
REAL(minimum, smaller(a, b))
REAL(eq, float(ordered(a, b) && a == b))
REAL(ne, float(!ordered(a, b) || a != b))
REAL(lt, float(ordered(a, b) && a < b))
REAL(le, float(ordered(a, b) && a <= b))
REAL(tanh_slope, a * (1 - b * b))
REAL(sigmoid_slope, a * (1 - b) * b)
REAL(where, magnitude_bits(a) != 0 ? b : c)
REAL(sub_mul, difference_times(a, b, c))
REAL(gate, ordered(b, c) && b <= c ? 0 : a)

INTEGER(neg, -a)
INTEGER(sign, sign(a))
INTEGER(floor, a)
INTEGER(ceil, a)
INTEGER(round, a)
INTEGER(trunc, a)
INTEGER(quotient, quotient(a, b))
INTEGER(fmod, b == 0 ? 0 : a - quotient(a, b) * b)
INTEGER(maximum, max(a, b))
INTEGER(minimum, min(a, b))
INTEGER(eq, int64_t(a == b))
INTEGER(ne, int64_t(a != b))
INTEGER(lt, int64_t(a < b))
INTEGER(le, int64_t(a <= b))
INTEGER(bit_and, a & b)
INTEGER(bit_or, a | b)
INTEGER(bit_xor, a ^ b)
INTEGER(where, a != 0 ? b : c)
INTEGER(sub_mul, (a - b) * c)
INTEGER(gate, b <= c ? 0 : a)
