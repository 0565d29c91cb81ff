// Finding one wrong element of a gradient, by halving.
#pragma once

#include <array>
#include <optional>

#include "harness/point.h"
#include "harness/verdict.h"

namespace gradgate {

struct WrongElement {
  std::int64_t position = 0;
  /// The element's gradient under one random upstream gradient (1 for a single output).
  double analytic = 0;
  double numeric = 0;
  std::array<double, 2> bracket{};
  /// The rest of the tensor agrees with the measurement.
  bool alone = false;
  Judgement judgement;  ///< Of this element by itself.
};

/// `whole` is the judgement of the slot, with the step and direction to use. The element that comes back has
/// failed a ladder of its own.
std::optional<WrongElement> locate(Point& point, std::size_t slot, const Judgement& whole);

}  // namespace gradgate
