#include "harness/compare/observation.h"

#include <algorithm>
#include <utility>

#include "harness/state/jitter.h"
#include "core/magnitude.h"
#include "core/phrase.h"

namespace gradgate {
namespace {

/// Two samples show only the usual size of a rounding error, and another algorithm may round more often.
constexpr double rounding_margin = 16;

const Reading* find_twin(const Observation& observation, const Reading& reading) {
  const auto found = std::ranges::find_if(observation, [&](const Reading& other) {
    return other.quantity == reading.quantity && other.name == reading.name;
  });
  return found == observation.end() ? nullptr : &*found;
}

/// The root mean square, without mask-sized values.
double level_of(const Values& values) {
  if (const double whole = norm(values); whole < 1e6)
    return values.empty() ? 0 : whole / std::sqrt(values.size());
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (!(std::abs(value) < 1e6)) continue;
    sum += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(sum / count) : 0;
}

double largest_gradient_level(const Observation& observation) {
  double largest = 0;
  for (const Reading& reading : observation) {
    if (reading.quantity == Quantity::gradient) largest = std::max(largest, level_of(reading.values));
  }
  return largest;
}

/// The magnitude that a reading's small elements are judged against. A gradient that is zero but for
/// rounding, such as that of a bias before a batch norm, has the errors of the terms that cancel in it.
double judged_level(const Reading& reading, double largest_gradient) {
  const double level = level_of(reading.values);
  const bool cancels = reading.quantity == Quantity::gradient &&
                       level <= rounding_allowance(epsilon(reading.dtype)) * largest_gradient;
  return cancels ? largest_gradient : level;
}

double deviation(double expected, double actual, double level) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  // A mask at the end of the range is the same mask in any type.
  if (!ordinary(expected) && !ordinary(actual) && expected * actual > 0) return 0;
  const double relative = std::abs(actual - expected) / std::max(std::abs(expected), level);
  return std::isnan(relative) ? INFINITY : relative;
}

struct Worst {
  double deviation = 0;
  std::size_t position = 0;
};

Worst worst_element(const Values& expected, const Values& actual, double level) {
  Worst worst;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    // Most elements cannot be the worst, which shows without a division.
    if (std::abs(actual[i] - expected[i]) <= worst.deviation * level) continue;
    const double here = deviation(expected[i], actual[i], level);
    if (here > worst.deviation) worst = {here, i};
  }
  return worst;
}

double measured_rounding(const Reading& expected, const std::vector<Observation>& samples, double level) {
  double largest = 0;
  for (const Observation& sample : samples) {
    const Reading* twin = find_twin(sample, expected);
    if (twin == nullptr || twin->shape != expected.shape) continue;
    const double here = worst_element(expected.values, twin->values, level).deviation;
    if (std::isfinite(here)) largest = std::max(largest, here);
  }
  return largest;
}

bool all_zero(const Reading& reading) {
  return std::ranges::all_of(reading.values, [](double value) { return value == 0; });
}

Difference of_whole(const Reading& reading, const std::string& what) {
  return {reading.quantity, reading.name, reading.shape, reading.label() + " " + what, {}, INFINITY};
}

Difference of_element(const Reading& expected, const Reading& actual, Worst worst, double level,
                      double tolerance) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    count += deviation(expected.values[i], actual.values[i], level) > tolerance;
  }
  const Shape index = unravel(worst.position, expected.shape);
  return {expected.quantity,
          expected.name,
          expected.shape,
          phrase("{} is {:.7g} at {} instead of {:.7g} ({} of {} elements differ)", expected.label(),
                 actual.values[worst.position], to_string(index), expected.values[worst.position], count,
                 expected.values.size()),
          index,
          std::abs(actual.values[worst.position] - expected.values[worst.position])};
}

}  // namespace

std::string Reading::label() const {
  return quantity == Quantity::gradient ? "the gradient of " + name : name;
}

std::vector<Values> random_upstream(const Forward& forward, Key key) {
  std::vector<Values> upstream(forward.outputs.size());
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    const Output& output = forward.outputs[i];
    if (!output.claims_gradient) continue;
    upstream[i].resize(output.values.size());
    draw(key.fork(i), 0, upstream[i]);
    for (std::size_t j = 0; j < output.values.size(); ++j) {
      if (!ordinary(output.values[j])) upstream[i][j] = 0;
    }
  }
  return upstream;
}

Observation outputs_of(Forward forward) {
  Observation observation;
  for (Output& output : forward.outputs) {
    observation.push_back(
        {Quantity::output, output.name, output.shape, output.dtype, std::move(output.values)});
  }
  return observation;
}

Observation gradients_of(Rig& rig) {
  Observation observation;
  for (const std::size_t i : rig.differentiable()) {
    const Slot& slot = rig.slots()[i];
    if (!rig.has_gradient(i)) continue;
    observation.push_back({Quantity::gradient, slot.name, slot.shape, slot.dtype, rig.gradient(i)});
  }
  return observation;
}

Observation observe(Rig& rig) {
  Forward forward = rig.forward();
  rig.backward(random_upstream(forward, rig.trial().key()));
  Observation observation = outputs_of(std::move(forward));
  std::ranges::move(gradients_of(rig), std::back_inserter(observation));
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (slot.role != Role::buffer) continue;
    observation.push_back({Quantity::buffer, slot.name, slot.shape, slot.dtype, rig.read(i)});
  }
  return observation;
}

double rounding_allowance(double epsilon) { return std::min(64 * epsilon, std::pow(epsilon, 2.0 / 3)); }

Comparison compare(const Observation& expected, const Observation& actual, const RoundingSamples& rounding) {
  Comparison comparison;
  std::optional<std::vector<Observation>> samples;
  std::optional<double> largest_gradient;
  for (const Reading& reading : expected) {
    const Reading* twin = find_twin(actual, reading);
    if (twin == nullptr) {
      if (reading.quantity == Quantity::gradient && all_zero(reading)) continue;
      comparison.differences.push_back(of_whole(reading, "is missing"));
      continue;
    }
    if (twin->shape != reading.shape) {
      comparison.differences.push_back(of_whole(
          reading, phrase("has shape {} instead of {}", to_string(twin->shape), to_string(reading.shape))));
      continue;
    }
    // NaN in a buffer is a way to say "not set yet".
    if (reading.quantity != Quantity::buffer && std::isnan(norm(reading.values))) {
      comparison.unmeasured = reading.label();
    }
    double tolerance = rounding_allowance(std::max(epsilon(reading.dtype), epsilon(twin->dtype)));
    comparison.tolerance = std::max(comparison.tolerance, tolerance);
    if (identical(reading.values, twin->values)) continue;
    if (!largest_gradient) largest_gradient = largest_gradient_level(expected);
    const double level = judged_level(reading, *largest_gradient);
    const Worst worst = worst_element(reading.values, twin->values, level);
    if (worst.deviation > tolerance && rounding) {
      if (!samples) samples = rounding();
      tolerance = std::max(tolerance, rounding_margin * measured_rounding(reading, *samples, level));
    }
    comparison.tolerance = std::max(comparison.tolerance, tolerance);
    if (worst.deviation > tolerance) {
      comparison.differences.push_back(of_element(reading, *twin, worst, level, tolerance));
    }
  }
  for (const Reading& reading : actual) {
    if (find_twin(expected, reading) != nullptr) continue;
    if (reading.quantity == Quantity::gradient && all_zero(reading)) continue;
    comparison.differences.push_back(of_whole(reading, "should not be there"));
  }
  return comparison;
}

RoundingSamples nudged(Rig& rig, std::function<Observation()> look, double epsilon) {
  return [&rig, look = std::move(look), epsilon] {
    std::vector<Observation> samples;
    for (const char* label : {"nudge", "nudge again"}) {
      with_nudge(rig, epsilon > 0 ? epsilon : epsilon_of(rig), rig.trial().key().fork(label),
                 [&] { samples.push_back(look()); });
    }
    return samples;
  };
}

double epsilon_of(const Rig& rig) {
  double coarsest = 0;
  for (const Slot& slot : rig.slots()) {
    if (slot.is_weight() || slot.role == Role::input) coarsest = std::max(coarsest, epsilon(slot.dtype));
  }
  return coarsest > 0 ? coarsest : epsilon(Dtype::float32);
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace gradgate
