// What every kernel shares: four operands, of which the first is the output, and how to reach their elements.
// launcher.cpp fills all of this in.
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_control_flow_attributes : require

const uint group_size = 64;
layout(local_size_x = group_size) in;

layout(constant_id = 0) const bool real = true;
layout(constant_id = 1) const uint variant = 1;
layout(constant_id = 2) const uint kind0 = 0;
layout(constant_id = 3) const uint kind1 = 0;
layout(constant_id = 4) const uint kind2 = 0;
layout(constant_id = 5) const uint kind3 = 0;

const uint kind_float32 = 0, kind_int64 = 1, kind_int32 = 2, kind_int8 = 3, kind_uint8 = 4, kind_boolean = 5,
           kind_scalar = 6, kind_position = 7;

layout(binding = 0) buffer Words0 { uint words0[]; };
layout(binding = 1) readonly buffer Words1 { uint words1[]; };
layout(binding = 2) readonly buffer Words2 { uint words2[]; };
#ifdef REPORTS_STATUS
layout(binding = 3) buffer Words3 { uint words3[]; };
#else
layout(binding = 3) readonly buffer Words3 { uint words3[]; };
#endif

const uint max_rank = 12;

// A uvec4 has one component for each operand, except in `arguments`, which each kernel explains.
layout(binding = 4, std140) uniform Parameters {
  uint invocations;
  uint rank;
  uvec4 arguments;
  uvec4 offsets;
  uvec4 scalar_low;
  uvec4 scalar_high;
  uvec4 strides[max_rank];
  uint shape[max_rank];
};

// Groups continue on the y axis, because x is only sure to hold 65,535.
uint invocation() { return gl_GlobalInvocationID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x * group_size; }

// How far each operand's element at a row-major position in axes [begin, end) lies from its first.
uvec4 distances(uint position, uint begin, uint end) {
  uvec4 total = uvec4(0);
  for (uint axis = end - 1; axis > begin; --axis) {
    uint outer = position / shape[axis];
    total += (position - outer * shape[axis]) * strides[axis];
    position = outer;
  }
  return total + position * strides[begin];
}

// Loads of operand N, converted. Byte-sized elements are cut from words, as 8-bit storage is optional.
#define DEFINE_LOADS(N, integer_name, real_name, words, kind)                                          \
  int64_t integer_name(uint at) {                                                                      \
    if (kind == kind_scalar) return int64_t(scalar_high[N]) << 32 | int64_t(scalar_low[N]);            \
    if (kind == kind_position) return int64_t(invocation());                                           \
    if (kind == kind_int64) return int64_t(words[2 * at + 1]) << 32 | int64_t(words[2 * at]);          \
    if (kind == kind_int32) return int64_t(int(words[at]));                                            \
    if (kind == kind_int8) return int64_t(bitfieldExtract(int(words[at >> 2]), int(at & 3) * 8, 8));   \
    return int64_t(bitfieldExtract(words[at >> 2], int(at & 3) * 8, 8));                               \
  }                                                                                                    \
  float real_name(uint at) {                                                                           \
    if (kind == kind_float32) return uintBitsToFloat(words[at]);                                       \
    if (kind == kind_scalar) return uintBitsToFloat(scalar_low[N]);                                    \
    return float(integer_name(at));                                                                    \
  }

DEFINE_LOADS(0, integer0, real0, words0, kind0)
DEFINE_LOADS(1, integer1, real1, words1, kind1)
DEFINE_LOADS(2, integer2, real2, words2, kind2)
DEFINE_LOADS(3, integer3, real3, words3, kind3)

// These test bits, because a compiler may assume that no float is NaN or infinite.
uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
bool is_nan(float x) { return magnitude_bits(x) > 0x7f800000u; }
bool is_finite(float x) { return magnitude_bits(x) < 0x7f800000u; }
float larger(float a, float b) { return is_nan(a) ? a : is_nan(b) ? b : max(a, b); }
float smaller(float a, float b) { return is_nan(a) ? a : is_nan(b) ? b : min(a, b); }

void store(uint at, int64_t value) {
  if (kind0 == kind_float32) {
    words0[at] = floatBitsToUint(float(value));
  } else if (kind0 == kind_int64) {
    words0[2 * at] = uint(value);
    words0[2 * at + 1] = uint(value >> 32);
  } else if (kind0 == kind_int32) {
    words0[at] = uint(value);
  } else {
    // Other invocations write the other bytes of this word.
    uint byte = kind0 == kind_boolean ? uint(value != 0) : uint(value) & 0xffu;
    uint shift = (at & 3) * 8;
    atomicAnd(words0[at >> 2], ~(0xffu << shift));
    atomicOr(words0[at >> 2], byte << shift);
  }
}

void store(uint at, float value) {
  if (kind0 == kind_float32) {
    words0[at] = floatBitsToUint(value);
  } else {
    store(at, kind0 == kind_boolean ? int64_t(magnitude_bits(value) != 0) : int64_t(value));
  }
}
