#include "contracts/agreement/inputs/screen.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <stdexcept>

#include "contracts/agreement/agreement.h"
#include "contracts/gradients/gradients.h"
#include "contracts/support/not_finite.h"
#include "contracts/support/redraw.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/compare/observation.h"
#include "harness/slopes/thresholds.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/listener.h"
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

Observation differentiate(Rig& rig, const Forward& forward, const std::vector<Values>& upstream) {
  rig.backward(upstream);
  Observation observation = outputs_of(forward);
  std::ranges::move(gradients_of(rig), std::back_inserter(observation));
  rig.drop_gradients();
  return observation;
}

bool has_nan_outputs(const Observation& observation) {
  return std::ranges::any_of(observation, [](const Reading& reading) {
    return reading.quantity == Quantity::output && reading.values->summarise().nan.count > 0;
  });
}

std::optional<Rig> if_possible(const Trial& trial, Twin twin) {
  try {
    return settled(trial, twin);
  } catch (const LayerError&) {
    return std::nullopt;  // `gradient` and `parity` say why.
  }
}

}  // namespace

Screen::Screen(const Trial& trial, bool jitters)
    : trial_(trial), jitters_(jitters), shipped_(settled(trial, Twin::shipped)), example_(*shipped_) {
  for (std::size_t i = 0; i < example_.slots.size(); ++i) {
    const Slot& slot = example_.slots[i];
    if (!slot.is_input()) continue;
    usual_.push_back({slot.name, slot.shape, example_.values[i]});
    if (has_order(slot, *example_.values[i])) ordered_.push_back(slot.name);
  }
  build_twins();
  precision_ = lead().precision();
  threshold_ = precision_ == Dtype::float64 ? 1e-6 : precision_ == Dtype::float32 ? 5e-3 : 0.1;
  twin_threshold_ = std::max(5 * bias_floor(example_.precision), 1e-3);
  for (const auto& tolerance : trial.declared.tolerances) {
    threshold_ = std::max(threshold_, tolerance.bound);
    twin_threshold_ = std::max(twin_threshold_, tolerance.bound);
  }
}

void Screen::build_twins() {
  if (!trial_.ships_wide()) wide_ = if_possible(trial_, Twin::float64);
  if (trial_.has_oracle()) oracle_ = if_possible(trial_, Twin::oracle);
  if (jitters_ && !trial_.declared.reference_as_built) jitter(lead(), first_point(trial_), {.inputs = 0});
}

void Screen::resolve(Outcome& outcome) const {
  const bool is_own = trial_.engine == host_engine || !wide_;
  if (is_own && !trial_.declared.forward_only) outcome.resolve(precision_, std::min(10 * threshold_, 0.5));
  if (wide_ || oracle_) outcome.resolve(example_.precision, std::min(twin_threshold_, 1.0));
}

std::optional<Blocked> Screen::calibrate(ScreenResult& example) {
  example = look({}, /*counts=*/true);
  if (example.thrown) throw LayerError(*example.thrown);
  if (example.sighting.seen != Seen::agreed && !trial_.vouched)
    return Blocked{Owner::gradient, "the layer is already wrong at its example", Blocked::Otherwise::resume};
  threshold_ = std::max(threshold_, 4 * example.error);
  twin_threshold_ = std::max(twin_threshold_, 8 * twin_gap_);
  return std::nullopt;
}

void Screen::give(Rig& rig, const Inputs& inputs) const {
  for (const OtherInput& usual : usual_) {
    const auto given = std::ranges::find(inputs, usual.name, &OtherInput::name);
    const OtherInput& wanted = given == inputs.end() ? usual : *given;
    const std::optional<std::size_t> slot = rig.find(usual.name);
    if (!slot ||
        (rig.slots()[*slot].shape == wanted.shape && !rig.point(*slot)->first_difference(*wanted.values)))
      continue;
    if (rig.slots()[*slot].shape == wanted.shape &&
        std::ranges::count(rig.trial().other_inputs, usual.name, &OtherInput::name) == 0) {
      rig.assign(*slot, wanted.values);
    } else {
      rig.replace_input(*slot, wanted.shape, values_of(*wanted.values));
    }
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
  if (moving.empty()) return 0;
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

void Screen::measure(const Inputs& inputs, bool counts, ScreenResult& found) {
  Rig& first = lead();
  give(first, inputs);
  Pass pass = trial_.pass();
  pass.count = counts;
  const std::vector<SnapshotPtr> before = first.point();
  const Forward forward = first.settle(pass);
  drifts_ = drifts_ || first.initialises_itself() || first.point() != before;
  found.cost = forward.cost;
  const std::vector<Values> upstream = random_upstream(forward, trial_.key());
  // What the settling forward did to the buffers is now part of the point.
  const bool has_buffers =
      first.initialises_itself() || std::ranges::count(first.slots(), Role::buffer, &Slot::role) > 0;
  const Forward centre = (has_buffers && drifts_) || trial_.cold ? first.forward() : forward;
  const Observation& seen = found.observed = differentiate(first, centre, upstream);
  if (has_nan_outputs(seen)) return void(found.sighting = {Seen::refused});
  for (const Reading& reading : seen) {
    if (reading.quantity != Quantity::gradient || found.not_finite) continue;
    found.not_finite = first_not_finite(reading, reading.values->summarise().not_finite, "");
  }
  if (found.not_finite)
    return void(found.sighting = {count_unusual(centre) > 0 ? Seen::refused : Seen::suspect, "not finite"});

  try {
    found.error = slope_error(first, centre, upstream, seen);
  } catch (const LayerError&) {
    return void(found.sighting = {Seen::refused});  // The step has left the layer's domain.
  }
  if (found.error > threshold_) found.sighting = {Seen::suspect, "slope"};
  twin_gap_ = 0;
  for (std::optional<Rig>* twin : {&shipped_, &oracle_}) {
    if (!*twin || &**twin == &first) continue;
    Rig& rig = **twin;
    try {
      give(rig, inputs);
      if (has_buffers && (drifts_ || twin == &oracle_)) rig.settle();
      rig.adopt(first);
      const Forward theirs = rig.forward();
      const bool alike =
          std::ranges::equal(theirs.outputs, centre.outputs, {}, &Output::shape, &Output::shape);
      twin_gap_ =
          std::max(twin_gap_, alike ? largest_gap(seen, differentiate(rig, theirs, upstream)) : INFINITY);
    } catch (const LayerError&) {
      if (twin == &shipped_) throw;  // A reference need not take all that the layer does.
    }
  }
  if (twin_gap_ <= twin_threshold_ || found.sighting.seen != Seen::agreed) return;
  // Some sizes and values are ill conditioned, which the widest twin shows by itself.
  const auto again = [&] { return differentiate(first, first.forward(), upstream); };
  const double rounding =
      wide_ ? largest_gap(seen, nudged(first, again, epsilon(example_.precision))().front()) : 0;
  if (!(twin_gap_ <= std::min(4 * rounding, widest_agreement)))
    found.sighting = {Seen::suspect, twin_differs};
}

ScreenResult Screen::look(const Inputs& inputs, bool counts) {
  ScreenResult found;
  try {
    measure(inputs, counts, found);
  } catch (const LayerError& error) {
    found.thrown = error;
    found.sighting = counts_against({error}) ? Sighting{Seen::suspect, "throws"} : Sighting{Seen::refused};
  } catch (const std::out_of_range&) {
    // The layer has resized a buffer of its own, and left it so.
    shipped_ = settled(trial_, Twin::shipped);
    build_twins();
    found.sighting = {Seen::refused};
  }
  return found;
}

Outcome confirm(const Trial& trial, const Inputs& inputs, const ScreenResult& suspect,
                const std::string& situation) {
  Outcome confirmed;
  if (suspect.thrown) {
    enter_throw(confirmed, {*suspect.thrown, Chooser::gradgate, situation});
    return confirmed;
  }
  if (suspect.not_finite) {
    confirmed.findings = {*suspect.not_finite};
    confirmed.findings.front().hint = gradient_not_finite_hint;
  }
  const Listener<std::vector<Finding>> muted([](const std::vector<Finding>&) {});
  Trial there = trial;
  there.other_inputs = inputs;
  there.declared.examples = 1;
  there.vouched = true;
  for (auto check = suspect.sighting.failure == twin_differs ? check_parity : check_gradient;
       check != nullptr && !confirmed.failed();) {
    const Outcome found = check({there});
    check = found.blocked && found.blocked->owner == Owner::tape ? check_tape : nullptr;
    std::ranges::copy_if(found.findings, std::back_inserter(confirmed.findings),
                         [](const Finding& finding) { return is_failure(finding); });
    for (const Thrown& thrown : found.escaped) enter_throw(confirmed, {thrown.error});
    if (found.undecided) confirmed.skip(Reason::rounding, situation, found.undecided->reason());
  }
  for (NotTried& gap : confirmed.not_tried) gap.what = situation;
  for (Finding& finding : confirmed.findings) finding.message = phrase("{}, {}", situation, finding.message);
  return confirmed;
}

}  // namespace gradgate
