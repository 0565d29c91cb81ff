// The operations that reductions, scans and scatters combine elements with.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "engines/kernels.h"

namespace gradgate::cpu {

/// Integers are added and multiplied without a sign, so that overflow wraps instead of being undefined.
template <class T>
T fold(engines::Op op, T total, T value) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (op) {
    case engines::Op::add:
      return static_cast<Wrapping>(total) + static_cast<Wrapping>(value);
    case engines::Op::mul:
      return static_cast<Wrapping>(total) * static_cast<Wrapping>(value);
    case engines::Op::maximum:
      return total > value || std::isnan(total) ? total : value;
    case engines::Op::minimum:
      return total < value || std::isnan(total) ? total : value;
    default:
      return value;
  }
}

}  // namespace gradgate::cpu
