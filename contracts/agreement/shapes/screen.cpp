#include "contracts/agreement/shapes/screen.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "contracts/support/redraw.h"
#include "contracts/support/slopes.h"
#include "harness/compare/observation.h"
#include "harness/slopes/thresholds.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

struct Attempt {
  double share_of_step;
  std::uint64_t direction;
  bool one_sided;
};

/// In float64 a one-sided difference is nearly always enough, and saves a forward.
constexpr std::array<Attempt, 3> attempts{{{1.0 / 16, 0, true}, {1, 0, false}, {1.0 / 4, 1, false}}};

/// The largest difference of a tensor in norm. Gradients are judged together, as some may cancel.
double difference(const Observation& expected, const Observation& actual) {
  const double largest_gradient = largest_gradient_level(expected);
  double largest = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Reading& reading = expected[i];
    const bool is_output = reading.quantity == Quantity::output;
    const auto twin = std::ranges::find_if(actual, [&](const Reading& other) {
      return other.quantity == reading.quantity &&
             (is_output ? &other - actual.data() == i : other.name == reading.name);
    });
    if (twin == actual.end() || reading.dtype == Dtype::integer) continue;
    if (twin->shape != reading.shape) return INFINITY;
    const double level =
        std::max(reading.values->summarise().level, is_output ? 1e-3 : 0.05 * largest_gradient + 1e-6);
    largest = std::max(largest, reading.values->compare(*twin->values, level, INFINITY).overall);
  }
  return largest;
}

Observation differentiate(Rig& rig, const Forward& forward, const std::vector<Values>& upstream) {
  rig.backward(upstream);
  Observation observation = outputs_of(forward);
  std::ranges::move(gradients_of(rig), std::back_inserter(observation));
  rig.drop_gradients();
  return observation;
}

bool is_finite(const Observation& observation) {
  return std::ranges::all_of(observation, [](const Reading& reading) {
    const Summary summary = reading.values->summarise();
    return (reading.quantity == Quantity::output ? summary.nan : summary.not_finite).count == 0;
  });
}

/// Nothing if the twin cannot be had, or takes only its example's inputs.
std::optional<Rig> resizable(const Trial& trial, Twin twin) {
  try {
    Rig rig = settled(trial, twin);
    const auto input = std::ranges::find_if(rig.slots(), &Slot::is_input);
    const auto slot = static_cast<std::size_t>(input - rig.slots().begin());
    if (input != rig.slots().end()) rig.replace_input(slot, Shape(input->shape), values_of(*rig.point(slot)));
    return rig;
  } catch (const LayerError&) {
    return std::nullopt;
  }
}

}  // namespace

Screen::Screen(const Trial& trial)
    : trial_(trial), shipped_(settled(trial, Twin::shipped)), example_(*shipped_) {
  for (std::size_t i = 0; i < example_.slots.size(); ++i) {
    const Slot& slot = example_.slots[i];
    if (!slot.is_input()) continue;
    usual_.push_back({slot.name, slot.shape, example_.values[i]});
    if (has_order(slot, *example_.values[i])) ordered_.push_back(slot.name);
  }

  build_twins();
  precision_ = (wide_ ? *wide_ : *shipped_).precision();
  threshold_ = precision_ == Dtype::float64 ? 1e-6 : precision_ == Dtype::float32 ? 5e-3 : 0.1;
  for (const auto& tolerance : trial.declared.tolerances) threshold_ = std::max(threshold_, tolerance.bound);
}

void Screen::build_twins() {
  if (!trial_.ships_wide()) wide_ = resizable(trial_, Twin::float64);
  if (trial_.has_oracle()) oracle_ = resizable(trial_, Twin::oracle);
  if (!trial_.declared.reference_as_built)
    jitter(wide_ ? *wide_ : *shipped_, first_point(trial_), {.inputs = 0});
}

std::optional<double> Screen::twin_threshold() const {
  if (!wide_ && !oracle_) return std::nullopt;
  return std::max({5 * bias_floor(example_.precision), 1e-3, wide_ ? threshold_ : 0});
}

void Screen::allow(double error) { threshold_ = std::max(threshold_, 4 * error); }

void Screen::give(Rig& rig, const std::vector<OtherInput>& inputs) const {
  for (const OtherInput& usual : usual_) {
    const auto given = std::ranges::find(inputs, usual.name, &OtherInput::name);
    const OtherInput& wanted = given == inputs.end() ? usual : *given;
    const std::optional<std::size_t> slot = rig.find(usual.name);
    if (!slot ||
        (rig.slots()[*slot].shape == wanted.shape && !rig.point(*slot)->first_difference(*wanted.values)))
      continue;
    rig.replace_input(*slot, wanted.shape, values_of(*wanted.values));
  }
}

// One direction through every tensor. A kink spoils one step and direction, and a fault spoils them all.
double Screen::slope_error(Rig& rig, const Forward& centre, const std::vector<Values>& upstream,
                           const Observation& seen) {
  std::vector<std::pair<Part, SnapshotPtr>> moving;
  for (const Reading& reading : seen) {
    if (reading.quantity != Quantity::gradient) continue;
    const std::size_t slot = *rig.find(reading.name);
    if (!is_surrogate(trial_, rig.slots()[slot]) && std::ranges::count(ordered_, reading.name) == 0)
      moving.emplace_back(rig.whole(slot), reading.values);
  }
  const double epsilon = epsilon_of(rig);
  double best = INFINITY;
  const double usual_step = is_float64(epsilon) ? 0x1p-22 : is_16_bit(epsilon) ? 0x1p-3 : 0x1p-9;
  for (const auto [share, number, one_sided] : attempts) {
    if (best <= threshold_) break;
    if (one_sided && !is_float64(epsilon)) continue;
    const double step = share * usual_step;
    const double width = one_sided ? step : 2 * step;
    Direction direction{trial_.key().fork("screen").fork(number), {}};
    double claimed = 0;
    for (const auto& [part, gradient] : moving) {
      direction.parts.push_back(part);
      claimed += gradient->project(*rig.point(part.slot), rig.direction_in(direction.key, part));
    }
    const Forward ahead = rig.forward(direction, step);
    const Forward behind = one_sided ? centre : rig.forward(direction, -step);
    double measured = 0;
    double squares = 0;
    double heights = 0;
    for (std::size_t i = 0; i < upstream.size(); ++i) {
      if (ahead.outputs.at(i).shape != centre.outputs[i].shape ||
          behind.outputs.at(i).shape != centre.outputs[i].shape)
        return INFINITY;
      for (std::size_t j = 0; j < upstream[i].size(); ++j) {
        if (upstream[i][j] == 0) continue;
        const double slope =
            upstream[i][j] * (ahead.outputs[i].values[j] - behind.outputs[i].values[j]) / width;
        measured += slope;
        squares += slope * slope;
        heights += centre.outputs[i].values[j] * centre.outputs[i].values[j];
      }
    }
    const double beyond_rounding = std::abs(claimed - measured) - 2 * epsilon * std::sqrt(heights) / step;
    // Slopes that cancel have the rounding of terms that are not seen.
    const double size = std::max({std::sqrt(squares), std::abs(claimed), 1e-3});
    if (beyond_rounding / size < best) best = std::max(beyond_rounding / size, 0.0);
  }
  return best;
}

Glance Screen::glance(const std::vector<OtherInput>& inputs) {
  Rig& lead = wide_ ? *wide_ : *shipped_;
  const Forward forward = lead.settle();
  const std::vector<Values> upstream = random_upstream(forward, trial_.key());
  // What the settling forward did to the buffers is now part of the point.
  const bool has_buffers =
      lead.initialises_itself() || std::ranges::count(lead.slots(), Role::buffer, &Slot::role) > 0;
  const Forward centre = has_buffers || trial_.cold ? lead.forward() : forward;
  const Observation seen = differentiate(lead, centre, upstream);
  if (!is_finite(seen)) return {.is = Glance::Is::refused, .reason = "its results are not finite"};
  Glance found{.error = slope_error(lead, centre, upstream, seen)};
  bool suspect = found.error > threshold_;
  for (std::optional<Rig>* twin : {&shipped_, &oracle_}) {
    if (!*twin || &**twin == &lead) continue;
    Rig& rig = **twin;
    give(rig, inputs);
    if (has_buffers) rig.settle();
    rig.adopt(lead);
    const Forward theirs = rig.forward();
    const bool alike = std::ranges::equal(theirs.outputs, centre.outputs, {}, &Output::shape, &Output::shape);
    suspect =
        suspect || !alike || !(difference(seen, differentiate(rig, theirs, upstream)) <= *twin_threshold());
  }
  if (suspect) found.is = Glance::Is::suspect;
  return found;
}

Glance Screen::look(const std::vector<OtherInput>& inputs) {
  try {
    give(wide_ ? *wide_ : *shipped_, inputs);
    try {
      return glance(inputs);
    } catch (const LayerError& error) {
      return {.is = Glance::Is::refused, .reason = error.what()};
    }
  } catch (const Unsupported&) {
    throw;
  } catch (const LayerError& error) {
    // An input cannot have this shape, as a complex one keeps its pairs.
    return {.is = Glance::Is::refused, .reason = error.what()};
  } catch (const std::out_of_range& error) {
    // The layer has resized a buffer of its own, and left it so.
    shipped_ = settled(trial_, Twin::shipped);
    build_twins();
    return {.is = Glance::Is::refused, .reason = error.what()};
  }
}

}  // namespace gradgate
