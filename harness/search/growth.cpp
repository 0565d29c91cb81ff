#include "harness/search/growth.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace gradgate {
namespace {

constexpr std::int64_t times_the_example = 4;
constexpr Cost least_limit{.operators = 6000, .bytes = 32 << 20};
/// Other engines mostly repeat what the host's run has tried.
constexpr std::int64_t share_off_host = 8;
/// A count of bytes may hold this many that belong to the interpreter.
constexpr double stray_bytes = 4096;

}  // namespace

Cost cost_limit(const Cost& example, bool on_host, std::int64_t effort) {
  const auto limit = [&](std::int64_t Cost::* figure) {
    return effort * std::max(times_the_example * (example.*figure),
                             least_limit.*figure / (on_host ? 1 : share_off_host));
  };
  return {.operators = limit(&Cost::operators), .bytes = limit(&Cost::bytes)};
}

double Growth::predict(std::int64_t length, std::int64_t Cost::* figure, double noise) const {
  struct Interval {
    double middle;
    double slope;
  };
  const auto ending_at = [&](auto high) {
    const auto low = std::prev(high);
    const auto rise = static_cast<double>(high->second.*figure - low->second.*figure);
    return Interval{static_cast<double>(high->first + low->first) / 2,
                    std::max(rise, noise) / static_cast<double>(high->first - low->first)};
  };
  const auto last = std::prev(costs_.end());
  const auto known = static_cast<double>(last->second.*figure);
  const Interval latest = ending_at(last);
  double rate = -std::log1p(-std::min(latest.slope / std::max(known, 1.0), 0.5));
  if (costs_.size() > 2) {
    const Interval earlier = ending_at(std::prev(last));
    rate = std::max(0.0, std::log(latest.slope / earlier.slope) / (latest.middle - earlier.middle));
  }
  const auto step = static_cast<double>(length - last->first);
  const double middle = static_cast<double>(last->first) + step / 2;
  return known + latest.slope * step * std::exp(rate * (middle - latest.middle));
}

bool Growth::affords(std::int64_t length) const {
  return length <= longest() ||
         (predict(length, &Cost::operators, 1) <= static_cast<double>(limit_.operators) &&
          predict(length, &Cost::bytes, stray_bytes) <= static_cast<double>(limit_.bytes));
}

std::int64_t Growth::step_towards(std::int64_t wanted) const {
  // The rate is trusted only over a few times the span that it was measured on.
  std::int64_t step = std::min(wanted - longest(), (longest() < 32 ? 3 : 7) * longest());
  while (step > 0 && !affords(longest() + step)) {
    step /= 2;
    if (4 * step < longest()) return longest();
  }
  return longest() + std::max<std::int64_t>(step, 0);
}

}  // namespace gradgate
