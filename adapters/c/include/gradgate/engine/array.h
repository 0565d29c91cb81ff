// A dense tensor on the host: what crosses between gradgate and an engine. Part of <gradgate/engine.h>.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "../c.h"

namespace gradgate::engine {

/// Row-major: the last axis is the one whose elements lie side by side.
using Shape = std::vector<std::int64_t>;

struct Type {
  std::uint8_t code = kDLFloat;  ///< A DLDataTypeCode.
  std::uint8_t bits = 32;

  bool is_floating() const { return code == kDLFloat || code == kDLBfloat; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type float64{kDLFloat, 64};
inline constexpr Type float32{kDLFloat, 32};
inline constexpr Type float16{kDLFloat, 16};
inline constexpr Type bfloat16{kDLBfloat, 16};
inline constexpr Type int64{kDLInt, 64};
inline constexpr Type int32{kDLInt, 32};

template <class T>
  requires std::is_arithmetic_v<T>
inline constexpr Type type_of{std::is_floating_point_v<T> ? kDLFloat
                              : std::is_signed_v<T>       ? kDLInt
                                                          : kDLUInt,
                              8 * sizeof(T)};

class Array {
 public:
  /// A copy of `data`, or zeros.
  explicit Array(Shape shape, Type type = float32, const void* data = nullptr)
      : shape_(std::move(shape)), type_(type) {
    if (std::ranges::any_of(shape_, [](std::int64_t length) { return length < 0; }))
      throw std::invalid_argument("an axis has a negative length");
    bytes_.resize(size() * (type.bits / 8U));
    if (data != nullptr) std::copy_n(static_cast<const std::byte*>(data), bytes_.size(), bytes_.begin());
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  Array(Shape shape, const T* values) : Array(std::move(shape), type_of<T>, values) {}

  const Shape& shape() const { return shape_; }
  Type type() const { return type_; }
  std::size_t size() const {
    return static_cast<std::size_t>(
        std::accumulate(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies()));
  }

  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Throws unless the elements are of this type.
  template <class T>
  std::span<T> values() {
    require(type_of<T>);
    return {reinterpret_cast<T*>(bytes_.data()), size()};
  }

  template <class T>
  std::span<const T> values() const {
    require(type_of<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), size()};
  }

  /// Points into this array.
  DLTensor described() {
    DLTensor tensor =
        gradgate_floats(bytes_.data(), type_.bits, static_cast<int>(shape_.size()), shape_.data());
    tensor.dtype.code = type_.code;
    return tensor;
  }

 private:
  void require(Type type) const {
    if (type != type_) throw std::invalid_argument("an array was read as another type than it holds");
  }

  Shape shape_;
  Type type_;
  std::vector<std::byte> bytes_;
};

}  // namespace gradgate::engine
