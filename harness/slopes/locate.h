// Finding where a gradient is wrong: one part among many, or one element.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "harness/slopes/point.h"
#include "harness/slopes/verdict.h"

namespace gradgate {

/// Prediction minus measurement, along some parts of one direction.
using Residual = std::function<Slopes(const std::vector<Part>&)>;

/// The place of the one part that holds all of the residual `total`, if one does. Each part is lifted by an
/// amount of its own, so the factor by which the residual grows names it in a single measurement.
std::optional<std::size_t> single_out(std::vector<Part> parts, const Slopes& total, const Residual& residual);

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
