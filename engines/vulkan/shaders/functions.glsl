// Elementary functions to a few units in the last place. Vulkan lets the built-in ones be hundreds off, and leaves
// them undefined at infinities, NaN and negative bases. The polynomials are Taylor series on a reduced range.

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)
const float pi = 3.14159265358979;
// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
const float ln2_high = 0.693359375, ln2_low = -2.12194440e-4;

bool has_sign_bit(float x) { return floatBitsToInt(x) < 0; }
float copy_sign(float x, float from) {
  return uintBitsToFloat(magnitude_bits(x) | (floatBitsToUint(from) & 0x80000000u));
}
float two_to(int exponent) { return intBitsToFloat((exponent + 127) << 23); }

// Keeps the upper 12 bits, so that the product of two such numbers is exact.
float upper_half(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// e^r - 1 for |r| up to ln(2) / 2.
float expm1_near_zero(float r) {
  return r + r * r * (1. / 2 + r * (1. / 6 + r * (1. / 24 + r * (1. / 120 + r * (1. / 720 + r * (1. / 5040))))));
}

// e^(x + tail), for a tail that is small beside 1.
float exp_of_sum(float x, float tail) {
  if (is_nan(x)) return x;
  if (x > 89) return INFINITY;
  if (x < -104) return 0;
  float k = roundEven(x * 1.44269504);
  precise float r = ((x - k * ln2_high) - k * ln2_low) + tail;
  int half_k = int(k) / 2;
  precise float result = (1 + expm1_near_zero(r)) * two_to(half_k) * two_to(int(k) - half_k);
  return result;
}

float real_exp(float x) { return exp_of_sum(x, 0); }

float real_expm1(float x) { return !is_nan(x) && abs(x) < 0.35 ? expm1_near_zero(x) : real_exp(x) - 1; }

// ln(1 + f) for 1 + f between sqrt(1/2) and sqrt(2), as 2 atanh(s).
float log1p_near_zero(float f) {
  float s = f / (2 + f), s2 = s * s;
  precise float result = f - s * (f - s2 * (2. / 3 + s2 * (2. / 5 + s2 * (2. / 7 + s2 * (2. / 9)))));
  return result;
}

// Writes a positive normal x as 2^exponent * (1 + f), and returns ln(1 + f).
float log_of_mantissa(float x, out float exponent) {
  int power = (floatBitsToInt(x) - 0x3f3504f3) >> 23;
  exponent = float(power);
  return log1p_near_zero(intBitsToFloat(floatBitsToInt(x) - (power << 23)) - 1);
}

float real_log(float x) {
  if (magnitude_bits(x) < 0x00800000u) return -INFINITY;
  if (has_sign_bit(x)) return NAN;
  if (!is_finite(x)) return x;
  float exponent;
  float rest = log_of_mantissa(x, exponent);
  precise float result = exponent * ln2_high + (rest + exponent * ln2_low);
  return result;
}

float real_log1p(float x) { return !is_nan(x) && x > -0.29 && x < 0.41 ? log1p_near_zero(x) : real_log(1 + x); }

float real_tanh(float x) {
  if (is_nan(x)) return x;
  float grown = real_expm1(2 * min(abs(x), 20));
  return copy_sign(grown / (grown + 2), x);
}

float real_sigmoid(float x) {
  float small = real_exp(-abs(x));
  return (has_sign_bit(x) ? small : 1) / (1 + small);
}

float real_pow(float base, float power) {
  if (magnitude_bits(power) == 0 || floatBitsToUint(base) == floatBitsToUint(1.)) return 1;
  if (is_nan(base) || is_nan(power)) return NAN;
  bool whole = trunc(power) == power;
  if (base < 0 && is_finite(base) && !whole) return NAN;
  float size = abs(base), result;
  if (size == 1) {
    result = 1;
  } else if (size == 0 || !is_finite(size) || abs(power) > 1e30) {
    result = (size > 1) == (power > 0) ? INFINITY : 0;
  } else {
    // power * ln(size) is carried in two floats: its rounding would be multiplied by its own size.
    float exponent;
    float rest = log_of_mantissa(size, exponent);
    precise float small = rest + exponent * ln2_low;
    precise float high = upper_half(exponent * ln2_high + small);
    precise float low = (exponent * ln2_high - high) + small;
    precise float tail = (power - upper_half(power)) * high + power * low;
    result = exp_of_sum(upper_half(power) * high, tail);
  }
  bool odd = whole && trunc(power / 2) * 2 != power;
  return odd ? copy_sign(result, base) : result;
}

// Returns x less the nearest multiple of pi / 2, and that multiple modulo 4, for any finite x >= 0. The mantissa
// is multiplied by just those 64 bits of 2 / pi that matter at its exponent.
float reduce_angle(float x, out uint quadrant) {
  quadrant = 0;
  if (x < pi / 4) return x;
  const uint64_t two_over_pi[4] = {0ul, 0xa2f9836e4e441529ul, 0xfc2757d1f534ddc0ul, 0xdb6295993c439041ul};
  uint skipped = (floatBitsToUint(x) >> 23) - 88, word = skipped >> 6, shift = skipped & 63;
  uint64_t window = two_over_pi[word] << shift | (two_over_pi[word + 1] >> 1) >> (63 - shift);
  uint64_t quarter_turns = window * uint64_t(floatBitsToUint(x) & 0x7fffffu | 0x800000u);
  quadrant = uint((quarter_turns + (1ul << 61)) >> 62);
  return float(int64_t(quarter_turns << 2)) * (pi / 2 / 18446744073709551616.);
}

// sin(x + quarters * pi / 2) for x >= 0.
float shifted_sin(float x, uint quarters) {
  if (!is_finite(x)) return NAN;
  uint quadrant;
  float r = reduce_angle(x, quadrant), r2 = r * r;
  quadrant += quarters;
  float sine = r + r * r2 * (-1. / 6 + r2 * (1. / 120 + r2 * (-1. / 5040 + r2 * (1. / 362880))));
  float cosine = 1 + r2 * (-1. / 2 + r2 * (1. / 24 + r2 * (-1. / 720 + r2 * (1. / 40320 + r2 * (-1. / 3628800)))));
  float value = (quadrant & 1) == 0 ? sine : cosine;
  return (quadrant & 2) == 0 ? value : -value;
}

float real_sin(float x) { return shifted_sin(abs(x), has_sign_bit(x) ? 2 : 0); }
float real_cos(float x) { return shifted_sin(abs(x), 1); }

float real_atan2(float y, float x) {
  if (is_nan(x) || is_nan(y)) return NAN;
  float small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  float ratio = large == 0 ? 0 : small == large ? 1 : small / large;
  bool past_eighth = ratio > 0.41421356;
  float t = past_eighth ? (ratio - 1) / (ratio + 1) : ratio;
  float series = 0;
  [[unroll]] for (int n = 17; n > 1; n -= 2) series = t * t * (1. / n - series);
  float angle = (past_eighth ? pi / 4 : 0) + (t - t * series);
  if (abs(y) > abs(x)) angle = pi / 2 - angle;
  return copy_sign(has_sign_bit(x) ? pi - angle : angle, y);
}

// erf(x) for |x| below 1.
float erf_near_zero(float x) {
  float series = 0;
  [[unroll]] for (int n = 11; n > 0; --n) series = -x * x / n * (1. / (2 * n + 1) + series);
  return 1.12837917 * (x + x * series);
}

// erfc(x) for x from 1, by the even part of Laplace's continued fraction.
float erfc_tail(float x) {
  if (x > 10) return 0;
  float fraction = 0;
  for (int n = 24; n > 0; --n) fraction = n * (2 * n - 1) * 0.5 / (x * x + 2 * n + 0.5 - fraction);
  float high = upper_half(x);
  precise float square_tail = (x - high) * (x + high);
  return exp_of_sum(-high * high, -square_tail) * 0.56418958 * x / (x * x + 0.5 - fraction);
}

float real_erf(float x) {
  if (is_nan(x)) return x;
  return abs(x) < 1 ? erf_near_zero(x) : copy_sign(1 - erfc_tail(abs(x)), x);
}

float real_erfc(float x) {
  if (is_nan(x)) return x;
  if (abs(x) < 1) return 1 - erf_near_zero(x);
  float tail = erfc_tail(abs(x));
  return x > 0 ? tail : 2 - tail;
}

// Exact: long division of the mantissas, 32 bits at a time.
float real_fmod(float a, float b) {
  if (!is_finite(a) || is_nan(b) || magnitude_bits(b) < 0x00800000u) return NAN;
  if (abs(a) < abs(b)) return a;
  int exponent = int(magnitude_bits(b) >> 23);
  uint64_t divisor = uint64_t(magnitude_bits(b) & 0x7fffffu | 0x800000u);
  uint64_t rest = uint64_t(magnitude_bits(a) & 0x7fffffu | 0x800000u) % divisor;
  for (int left = int(magnitude_bits(a) >> 23) - exponent; left > 0; left -= 32) {
    rest = (rest << min(left, 32)) % divisor;
  }
  precise float result = float(uint(rest)) * two_to(-23) * two_to(exponent - 127);
  return copy_sign(result, a);
}
