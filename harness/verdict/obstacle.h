// Why something could not be decided.
#pragma once

#include <string_view>

namespace gradgate {

enum class Obstacle {
  not_finite,
  no_finite_output,
  unrepeatable,
  stale,
  domain,
  precision,
  noise,
  flat,
  sawtooth,
  staircase,
  intermittent,
  coarser_than_asked,
  no_gradient,
  unowned,
  exhausted,
  other_device,
  incomparable,
};

/// The cause, and what to try.
std::string_view describe(Obstacle obstacle);

}  // namespace gradgate
