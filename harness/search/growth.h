// How long an axis may grow, by counted cost.
#pragma once

#include <cstdint>
#include <map>

#include "harness/subject/pass.h"

namespace gradgate {

/// What the forward at one point may cost: a multiple of the example's, or a fixed amount if that is more.
Cost cost_limit(const Cost& example, bool on_host, std::int64_t effort);

/// Predicts the cost at a greater length from the last three that were counted. The cost of one more position
/// is taken to grow exponentially, at the rate that those show. That is exact for linear and exponential
/// layers, and too high for polynomial ones, which therefore take shorter steps.
class Growth {
 public:
  explicit Growth(const Cost& limit) : limit_(limit) {}

  void record(std::int64_t length, const Cost& cost) { costs_[length] = cost; }
  std::int64_t longest() const { return costs_.rbegin()->first; }
  /// Needs two lengths to have been recorded.
  bool affords(std::int64_t length) const;
  /// The greatest length on the way to `wanted` that is affordable and worth a step; `longest()` if none is.
  std::int64_t step_towards(std::int64_t wanted) const;

 private:
  double predict(std::int64_t length, std::int64_t Cost::* figure, double noise) const;

  Cost limit_;
  std::map<std::int64_t, Cost> costs_;
};

}  // namespace gradgate
