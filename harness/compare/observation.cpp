#include "harness/compare/observation.h"

#include <algorithm>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/state/jitter.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

const Reading* find_twin(const Observation& observation, const Reading& reading) {
  const auto found = std::ranges::find_if(observation, [&](const Reading& other) {
    return other.quantity == reading.quantity && other.name == reading.name;
  });
  return found == observation.end() ? nullptr : &*found;
}

/// The magnitude that a reading's small elements are judged against. A gradient that is zero but for
/// rounding, such as that of a bias before a batch norm, has the errors of the terms that cancel in it.
double judged_level(const Reading& reading, double largest_gradient) {
  const double level = reading.values->summarise().level;
  const bool cancels = reading.quantity == Quantity::gradient &&
                       level <= rounding_allowance(epsilon(reading.dtype)) * largest_gradient;
  return cancels ? largest_gradient : level;
}

Allowance measured_rounding(const Reading& expected, const std::vector<Observation>& samples, double level) {
  Allowance largest;
  for (const Observation& sample : samples) {
    const Reading* twin = find_twin(sample, expected);
    if (twin == nullptr || twin->shape != expected.shape) continue;
    const Gap gap = expected.values->compare(*twin->values, level, INFINITY);
    if (std::isfinite(gap.worst))
      largest = {std::max(largest.worst, gap.worst), std::max(largest.overall, gap.overall)};
  }
  return largest;
}

bool all_zero(const Reading& reading) { return reading.values->summarise().nonzero.count == 0; }

Difference of_whole(const Reading& reading, const std::string& what) {
  return {reading.quantity, reading.name, reading.shape, reading.label() + " " + what, {}, INFINITY};
}

Difference of_element(const Reading& expected, const Reading& actual, Gap gap) {
  const Shape index = unravel(gap.position, expected.shape);
  const double wanted = expected.values->at(gap.position);
  const double found = actual.values->at(gap.position);
  return {expected.quantity,
          expected.name,
          expected.shape,
          phrase("{} is {:.7g} at {} instead of {:.7g} ({} of {} elements differ)", expected.label(), found,
                 to_string(index), wanted, gap.beyond, expected.values->size()),
          index,
          std::abs(found - wanted),
          gap.worst};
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

Observation outputs_of(const Forward& forward) {
  Observation observation;
  for (const Output& output : forward.outputs) {
    observation.push_back({Quantity::output, output.name, output.shape, output.dtype, hold(output.values)});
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
  const Forward forward = rig.forward();
  rig.backward(random_upstream(forward, rig.trial().key()));
  Observation observation = outputs_of(forward);
  std::ranges::move(gradients_of(rig), std::back_inserter(observation));
  rig.drop_gradients();
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (slot.role != Role::buffer) continue;
    observation.push_back({Quantity::buffer, slot.name, slot.shape, slot.dtype, rig.read(i)});
  }
  return observation;
}

double largest_gradient_level(const Observation& observation) {
  double largest = 0;
  for (const Reading& reading : observation) {
    if (reading.quantity == Quantity::gradient)
      largest = std::max(largest, reading.values->summarise().level);
  }
  return largest;
}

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
    if (reading.quantity != Quantity::buffer && reading.values->summarise().nan.count > 0) {
      comparison.unmeasured = reading.label();
    }
    comparison.precision = coarser(comparison.precision, coarser(reading.dtype, twin->dtype));
    const double coarsest = std::max(epsilon(reading.dtype), epsilon(twin->dtype));
    Allowance allowed = allowance_for(coarsest, {});
    comparison.tolerance = std::max(comparison.tolerance, allowed.overall);
    if (!reading.values->first_difference(*twin->values)) continue;

    if (!largest_gradient) largest_gradient = largest_gradient_level(expected);
    const double level = judged_level(reading, *largest_gradient);
    const Gap gap = reading.values->compare(*twin->values, level, allowed.worst);
    if (gap.worst <= allowed.worst) continue;
    if (rounding) {
      if (!samples) samples = rounding();
      allowed = allowance_for(coarsest, measured_rounding(reading, *samples, level));
    }
    comparison.tolerance = std::max(comparison.tolerance, allowed.overall);
    if (gap.worst <= allowed.worst && gap.overall <= allowed.overall) continue;
    const double beyond =
        gap.worst > allowed.worst ? allowed.worst : std::min(allowed.overall, gap.worst / 2);
    comparison.differences.push_back(
        of_element(reading, *twin, reading.values->compare(*twin->values, level, beyond)));
  }
  for (const Reading& reading : actual) {
    if (find_twin(expected, reading) != nullptr) continue;
    if (reading.quantity == Quantity::gradient && all_zero(reading)) continue;
    comparison.differences.push_back(of_whole(reading, "should not be there"));
  }
  return comparison;
}

bool identical(const Observation& one, const Observation& other) {
  return std::ranges::equal(one, other, [](const Reading& a, const Reading& b) {
    return a.quantity == b.quantity && a.name == b.name && a.shape == b.shape && a.dtype == b.dtype &&
           !a.values->first_difference(*b.values);
  });
}

double largest_gap(const Observation& expected, const Observation& actual) {
  const double largest_gradient = largest_gradient_level(expected);
  const Observation renamed = named_like(expected, actual);
  double largest = 0;
  for (const Reading& reading : expected) {
    const bool is_output = reading.quantity == Quantity::output;
    const Reading* twin = find_twin(renamed, reading);
    if (twin == nullptr ? is_output : twin->shape != reading.shape) return INFINITY;
    if (twin == nullptr || reading.dtype == Dtype::integer) continue;
    const double level =
        std::max(reading.values->summarise().level, is_output ? 1e-3 : 0.05 * largest_gradient + 1e-6);
    const double gap = reading.values->compare(*twin->values, level, INFINITY).overall;
    if (std::isnan(gap)) return INFINITY;
    largest = std::max(largest, gap);
  }
  return largest;
}

Observation named_like(const Observation& model, Observation observation) {
  for (std::size_t i = 0; i < std::min(model.size(), observation.size()); ++i) {
    if (model[i].quantity == Quantity::output && observation[i].quantity == Quantity::output)
      observation[i].name = model[i].name;
  }
  return observation;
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

std::vector<Observation> reference_rounding(Rig& wide, double epsilon,
                                            const std::function<Observation(Rig&)>& look) {
  std::vector<Observation> samples = nudged(wide, [&] { return look(wide); }, epsilon)();
  if (wide.twin() != Twin::oracle) return samples;
  try {
    Rig narrow = settled(wide.trial(), Twin::narrow_oracle);
    narrow.adopt(wide);
    samples.push_back(look(narrow));
  } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): a reference may exist in float64 only.
  }
  return samples;
}

bool draws(Rig& rig) {
  Pass reseeded = rig.trial().pass();
  ++reseeded.seed;
  const Observation first = outputs_of(rig.forward());
  return !same(first, outputs_of(rig.forward(reseeded)));
}

bool draw_differently(Rig& one, Rig& other) {
  // With the same draws, another seed moves both rigs' outputs the same way, even if one of them is wrong.
  const auto movements = [](Rig& rig) {
    const Forward first = rig.forward();
    Values moved;
    Pass pass = rig.trial().pass();
    for (int seeds = 0; seeds < 8; ++seeds) {
      ++pass.seed;
      const Forward next = rig.forward(pass);
      for (std::size_t i = 0; i < std::min(first.outputs.size(), next.outputs.size()); ++i) {
        const Values& values = next.outputs[i].values;
        for (std::size_t j = 0; j < std::min(values.size(), first.outputs[i].values.size()); ++j)
          moved.push_back(ordinary(values[j]) ? values[j] : 0);
      }
    }
    // Less their mean over the seeds, which both share whatever they draw.
    const std::size_t size = moved.size() / 8;
    for (std::size_t j = 0; j < size; ++j) {
      double mean = 0;
      for (std::size_t k = j; k < 8 * size; k += size) mean += moved[k] / 8;
      for (std::size_t k = j; k < 8 * size; k += size) moved[k] -= mean;
    }
    return moved;
  };
  if (!draws(one) || !draws(other)) return false;
  const Values ours = movements(one);
  const Values theirs = movements(other);
  return ours.size() != theirs.size() || std::abs(dot(ours, theirs)) < 0.7 * norm(ours) * norm(theirs);
}

double epsilon_of(const Rig& rig) { return epsilon(rig.precision()); }

}  // namespace gradgate
