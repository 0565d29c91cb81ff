#version 450
// The formula of each pointwise operation. With `variant` set, all views are contiguous floats: an invocation
// takes one vec4, and the last few take one element of the tail each.
#include "views.glsl"
#include "fold.glsl"
#include "functions.glsl"

layout(binding = 0) writeonly buffer Quads0 { vec4 quads0[]; };
layout(binding = 1) readonly buffer Quads1 { vec4 quads1[]; };
layout(binding = 2) readonly buffer Quads2 { vec4 quads2[]; };
layout(binding = 3) readonly buffer Quads3 { vec4 quads3[]; };

bool ordered(float a, float b) { return !is_nan(a) && !is_nan(b); }

float formula(float a, float b, float c) {
  switch (op) {
    case op_copy: return a;
    case op_neg: return uintBitsToFloat(floatBitsToUint(a) ^ 0x80000000u);
    case op_abs: return abs(a);
    case op_sign: return is_nan(a) ? 0 : sign(a);
    case op_floor: return floor(a);
    case op_ceil: return ceil(a);
    case op_round: return roundEven(a);
    case op_trunc: return trunc(a);
    case op_sqrt: return a < 0 ? NAN : sqrt(a);
    case op_exp: return real_exp(a);
    case op_expm1: return real_expm1(a);
    case op_log: return real_log(a);
    case op_log1p: return real_log1p(a);
    case op_sin: return real_sin(a);
    case op_cos: return real_cos(a);
    case op_tanh: return real_tanh(a);
    case op_sigmoid: return real_sigmoid(a);
    case op_erf: return real_erf(a);
    case op_erfc: return real_erfc(a);
    case op_sub: return a - b;
    case op_div: return a / b;
    case op_fmod: return real_fmod(a, b);
    case op_pow: return real_pow(a, b);
    case op_atan2: return real_atan2(a, b);
    case op_copysign: return copy_sign(a, b);
    case op_eq: return float(ordered(a, b) && a == b);
    case op_ne: return float(!ordered(a, b) || a != b);
    case op_lt: return float(ordered(a, b) && a < b);
    case op_le: return float(ordered(a, b) && a <= b);
    case op_tanh_slope: return a * (1 - b * b);
    case op_sigmoid_slope: return a * (1 - b) * b;
    case op_where: return magnitude_bits(a) != 0 ? b : c;
    case op_mul_add: return a * b + c;
    case op_sub_mul: {
      precise float product = (a - b) * c;
      return product;
    }
    case op_gate: return ordered(b, c) && b <= c ? 0 : a;
    default: return fold(a, b);
  }
}

// By magnitudes, because the remainder of a negative number is undefined in GLSL.
int64_t quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  int64_t size = int64_t(uint64_t(abs(a)) / uint64_t(abs(b)));
  return (a < 0) == (b < 0) ? size : -size;
}

int64_t formula(int64_t a, int64_t b, int64_t c) {
  switch (op) {
    case op_copy: case op_floor: case op_ceil: case op_round: case op_trunc: return a;
    case op_neg: return -a;
    case op_abs: return abs(a);
    case op_sign: return sign(a);
    case op_sub: return a - b;
    case op_quotient: return quotient(a, b);
    case op_fmod: return b == 0 ? 0 : a - quotient(a, b) * b;
    case op_eq: return int64_t(a == b);
    case op_ne: return int64_t(a != b);
    case op_lt: return int64_t(a < b);
    case op_le: return int64_t(a <= b);
    case op_bit_and: return a & b;
    case op_bit_or: return a | b;
    case op_bit_xor: return a ^ b;
    case op_where: return a != 0 ? b : c;
    case op_mul_add: return a * b + c;
    case op_sub_mul: return (a - b) * c;
    case op_gate: return b <= c ? 0 : a;
    default: return fold(a, b);
  }
}

void map_quad(uvec4 at) {
  vec4 a = kind1 == kind_scalar ? vec4(real1(0)) : quads1[at.y];
  vec4 b = kind2 == kind_scalar ? vec4(real2(0)) : quads2[at.z];
  vec4 c = kind3 == kind_scalar ? vec4(real3(0)) : quads3[at.w];
  quads0[at.x] = vec4(formula(a.x, b.x, c.x), formula(a.y, b.y, c.y), formula(a.z, b.z, c.z), formula(a.w, b.w, c.w));
}

void main() {
  uint position = invocation();
  if (position >= invocations) return;
  if (variant != 0) {
    uint quads = shape[0] / 4;
    if (position < quads) {
      map_quad(offsets / 4 + position);
      return;
    }
    position += 3 * quads;
  }
  uvec4 at = offsets + distances(position, 0, rank);
  if (real) {
    store(at.x, formula(real1(at.y), real2(at.z), real3(at.w)));
  } else {
    store(at.x, formula(integer1(at.y), integer2(at.z), integer3(at.w)));
  }
}
