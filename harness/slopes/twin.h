// Comparing the backward of a layer as it ships with that of its float64 twin.
#pragma once

#include <map>
#include <vector>

#include "harness/slopes/survey.h"

namespace gradgate {

struct TwinComparison {
  bool outputs_agree = true;
  /// For each of the twin's slots whose gradient agrees within rounding, the relative difference.
  std::map<std::size_t, double> agreeing;
  /// The same for those that differed beyond rounding at two points, in whatever units.
  std::map<std::size_t, double> departing;
};

/// Moves `shipped` to the survey's point and compares the given slots of the survey's rig. Rounding can put
/// the two on different sides of a kink, so the survey may be moved on to a second point.
TwinComparison compare_with_twin(Survey& wide, Rig& shipped, const std::vector<std::size_t>& slots);

}  // namespace gradgate
