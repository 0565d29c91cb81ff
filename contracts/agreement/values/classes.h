// The classes of values that an input is given. To add one, add a row to the table in classes.cpp.
#pragma once

#include <span>
#include <string_view>

#include "harness/subject/slot.h"

namespace gradgate {

struct ValueClass {
  /// What is asked of a layer at these values, beyond finite gradients and a reference's outputs.
  enum class Asks {
    nothing,
    defined,   ///< Outputs that are not NaN in float64 either.
    range,     ///< Outputs that are not NaN, even where float64 overflows too.
    accuracy,  ///< Outputs that are close to float64's.
    slopes,    ///< A backward that matches the slopes.
  };

  std::string_view name;         ///< As --set takes it.
  std::string_view description;  ///< With {} for the input's name.
  Asks asks = Asks::nothing;
  /// Elements that are not ordinary numbers are put back afterwards.
  void (*apply)(Values& values, const Shape& shape) = nullptr;
  bool for_integers = false;
};

/// In the order in which they are tried.
std::span<const ValueClass> value_classes();

}  // namespace gradgate
