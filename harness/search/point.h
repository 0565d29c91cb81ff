// The points of a search, and what is known of those at which a process was lost.
//
// A point is a map of named choices, spelled as --set takes them: the case's own parameters, and the choices
// that gradgate makes, such as length.time=17 or values.input0=zero_row.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate {

inline constexpr std::string_view length_prefix = "length.";
inline constexpr std::string_view values_prefix = "values.";
/// An option of the layer that is no parameter of the case, such as option.causal=True. Unlike the other
/// choices, it is passed on to the case.
inline constexpr std::string_view option_prefix = "option.";

inline bool is_search_choice(std::string_view name) {
  return name.starts_with(length_prefix) || name.starts_with(values_prefix) ||
         name.starts_with(option_prefix);
}

/// The point that a check is at. A worker tells the command of each, so that a crash names its point.
struct Activity {
  Parameters point;  ///< Empty at the example.
  std::string text;  ///< Such as "with axis 0 of input0 at length 17".
  /// The inputs may be ones that no caller would give, so a crash need not be a fault.
  bool guessed = false;
};

struct LostPoint {
  Activity at;
  std::string cause;
  bool exhausted = false;  ///< Time or memory ran out. Otherwise the process or its device crashed.
};

struct SearchOptions {
  Parameters only;  ///< The choices that the user has set. If there are any, they are the one point to try.
  std::vector<LostPoint> lost;  ///< By earlier attempts at this result.
  std::int64_t effort = 1;      ///< Multiplies every budget.
};

}  // namespace gradgate
