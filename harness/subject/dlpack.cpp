#include "harness/subject/dlpack.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>

#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

struct Half {
  std::uint16_t bits = 0;
  explicit Half(double value) {
    const double size = std::abs(round_to(Dtype::float16, value));
    int exponent = 0;
    const double fraction = std::frexp(size, &exponent);
    if (!std::isfinite(size)) {
      bits = std::isnan(size) ? 0x7e00 : 0x7c00;
    } else if (size < 0x1p-14) {
      bits = static_cast<std::uint16_t>(size * 0x1p24);
    } else {
      bits = static_cast<std::uint16_t>((exponent + 14) * 1024 + (fraction * 2048 - 1024));
    }
    if (std::signbit(value)) bits |= 0x8000;
  }
  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    double size = exponent == 0 ? fraction * 0x1p-24 : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -size : size;
  }
};

/// DLPack's codes for the two 8-bit formats in common use, which older headers lack.
constexpr int float8_e4m3fn = 10;
constexpr int float8_e5m2 = 12;

template <int fraction_bits>
struct Float8 {
  std::uint8_t bits = 0;
  /// The nearest finite one.
  explicit Float8(double value) {
    if (std::isnan(value)) bits = 0x7f;
    for (std::uint8_t next = 1;
         next < 0x7f && std::abs(size_of(next) - std::abs(value)) < std::abs(size_of(bits) - std::abs(value));
         ++next)
      bits = next;
    if (std::signbit(value)) bits |= 0x80;
  }
  explicit operator double() const { return (bits & 0x80) != 0 ? -size_of(bits & 0x7f) : size_of(bits); }

  static double size_of(int code) {
    if (fraction_bits == 2 ? code >= 0x7c : code == 0x7f) return code == 0x7c ? INFINITY : NAN;
    constexpr int one = 1 << fraction_bits;
    const int exponent = code / one;
    return std::ldexp(code % one + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - (64 / one - 1) - fraction_bits);
  }
};

bool is_complex(const DLTensor& tensor) { return tensor.dtype.code == kDLComplex; }

/// Calls `visit` with a null pointer to the type of the tensor's real elements.
template <class Visit>
void with_element_type(const DLTensor& tensor, const Visit& visit) {
  const int code = is_complex(tensor) ? int{kDLFloat} : tensor.dtype.code;
  const int bits = is_complex(tensor) ? tensor.dtype.bits / 2 : tensor.dtype.bits;
  const auto is = [&]<class T>(int wanted, T* type) {
    if (code != wanted || bits != 8 * sizeof(T) || tensor.dtype.lanes != 1) return false;
    visit(type);
    return true;
  };
  using std::add_pointer_t;
  if (is(kDLFloat, add_pointer_t<double>{}) || is(kDLFloat, add_pointer_t<float>{}) ||
      is(kDLFloat, add_pointer_t<Half>{}) || is(kDLBfloat, add_pointer_t<Bfloat>{}) ||
      is(kDLInt, add_pointer_t<std::int64_t>{}) || is(kDLInt, add_pointer_t<std::int32_t>{}) ||
      is(kDLInt, add_pointer_t<std::int16_t>{}) || is(kDLInt, add_pointer_t<std::int8_t>{}) ||
      is(kDLUInt, add_pointer_t<std::uint64_t>{}) || is(kDLUInt, add_pointer_t<std::uint32_t>{}) ||
      is(kDLUInt, add_pointer_t<std::uint16_t>{}) || is(kDLUInt, add_pointer_t<std::uint8_t>{}) ||
      is(float8_e4m3fn, add_pointer_t<Float8<3>>{}) || is(float8_e5m2, add_pointer_t<Float8<2>>{}) ||
      is(kDLBool, add_pointer_t<bool>{})) {
    return;
  }
  throw std::invalid_argument("unsupported element type: DLPack code " + std::to_string(tensor.dtype.code) +
                              " with " + std::to_string(tensor.dtype.bits) + " bits");
}

/// In real elements, for each axis of `shape`. Empty if the tensor is contiguous.
Shape strides_of(const DLTensor& tensor, const Shape& shape) {
  Shape strides(shape.size());
  bool contiguous = true;
  std::int64_t dense = 1;
  for (auto axis = std::ssize(shape); axis-- > 0;) {
    const bool given = tensor.strides != nullptr && axis < tensor.ndim;
    strides[axis] = given ? tensor.strides[axis] * (is_complex(tensor) ? 2 : 1) : dense;
    contiguous = contiguous && (strides[axis] == dense || shape[axis] == 1);
    dense *= shape[axis];
  }
  return contiguous ? Shape() : strides;
}

/// Calls `run(position in the span, position in memory, stride, length)` for each evenly spaced run.
template <class Run>
void for_each_run(const DLTensor& tensor, std::int64_t offset, std::int64_t count, const Run& run) {
  const Shape shape = shape_of(tensor);
  if (offset < 0 || offset + count > element_count(shape)) {
    throw std::out_of_range("elements " + std::to_string(offset) + " to " + std::to_string(offset + count) +
                            " lie outside a tensor of " + std::to_string(element_count(shape)));
  }
  if (count == 0) return;
  const Shape strides = strides_of(tensor, shape);
  if (strides.empty()) return run(0, offset, 1, count);
  for (std::int64_t done = 0; done < count;) {
    const Shape index = unravel(offset + done, shape);
    std::int64_t at = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) at += index[axis] * strides[axis];
    const std::int64_t length = std::min(count - done, shape.back() - index.back());
    run(done, at, strides.back(), length);
    done += length;
  }
}

template <class From, class To>
void cast_each(const From* from, To* to, std::int64_t count) {
  vectorised([=] {
    for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(from[i]);
  });
}

template <class T>
T* first_element(const DLTensor& tensor) {
  return reinterpret_cast<T*>(static_cast<char*>(tensor.data) + tensor.byte_offset);
}

}  // namespace

Dtype dtype_of(const DLTensor& tensor) {
  Dtype dtype = Dtype::integer;
  with_element_type(tensor, [&]<class T>(T*) {
    if (std::is_same_v<T, double>) dtype = Dtype::float64;
    if (std::is_same_v<T, float>) dtype = Dtype::float32;
    if (std::is_same_v<T, Half>) dtype = Dtype::float16;
    if (std::is_same_v<T, Bfloat>) dtype = Dtype::bfloat16;
  });
  return dtype;
}

bool is_float8(const DLTensor& tensor) {
  return tensor.dtype.code == float8_e4m3fn || tensor.dtype.code == float8_e5m2;
}

Shape shape_of(const DLTensor& tensor) {
  Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  if (is_complex(tensor)) shape.push_back(2);
  return shape;
}

std::optional<MutableNumbers> cells_of(const DLTensor& tensor) {
  std::optional<MutableNumbers> cells;
  with_element_type(tensor, [&]<class T>(T*) {
    if constexpr (std::is_constructible_v<MutableNumbers, std::span<T>>) {
      const Shape shape = shape_of(tensor);
      if (strides_of(tensor, shape).empty())
        cells = std::span(first_element<T>(tensor), element_count(shape));
    }
  });
  return cells;
}

void read_elements(const DLTensor& tensor, std::int64_t offset, std::span<double> values) {
  with_element_type(tensor, [&]<class T>(T*) {
    for_each_run(tensor, offset, std::ssize(values), [&](auto done, auto at, auto stride, auto length) {
      const T* from = first_element<T>(tensor) + at;
      if (stride == 1) return cast_each(from, &values[done], length);
      for (std::int64_t i = 0; i < length; ++i) values[done + i] = static_cast<double>(from[i * stride]);
    });
  });
}

void write_elements(const DLTensor& tensor, std::int64_t offset, std::span<const double> values) {
  with_element_type(tensor, [&]<class T>(T*) {
    for_each_run(tensor, offset, std::ssize(values), [&](auto done, auto at, auto stride, auto length) {
      T* to = first_element<T>(tensor) + at;
      if (stride == 1) return cast_each(&values[done], to, length);
      for (std::int64_t i = 0; i < length; ++i) to[i * stride] = static_cast<T>(values[done + i]);
    });
  });
}

}  // namespace gradgate
