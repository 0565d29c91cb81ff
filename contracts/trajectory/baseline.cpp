#include "contracts/trajectory/baseline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "harness/base/phrase.h"

namespace gradgate {
namespace {

/// In float32, 1 - 0.999 is already 6e-5 off, and one implementation may compute it so while another does
/// not.
constexpr double usual_tolerance = 2e-4;
/// Large enough to change how bfloat16 rounds, and small enough that its square is lost in float32.
constexpr double nudge = 0x1p-10;
constexpr double noise_factor = 8;
/// A comparison that would miss a larger error than this verifies nothing.
constexpr double coarsest_resolution = 0.25;

double largest(const Values& values) {
  double most = 0;
  for (const double value : values) most = std::max(most, std::abs(value));
  return most;
}

/// Raises `noise` to the second difference at each element, and to their upper quartile.
void add_noise(Values& noise, const StateEntry& middle, const State& below, const State& above) {
  const StateEntry* one = counterpart(below, middle);
  const StateEntry* other = counterpart(above, middle);
  if (one == nullptr || other == nullptr || one->shape != middle.shape || other->shape != middle.shape)
    return;
  for (std::size_t i = 0; i < noise.size(); ++i)
    noise[i] = std::max(noise[i], std::abs(one->values[i] + other->values[i] - 2 * middle.values[i]));
  if (noise.empty()) return;
  Values sorted = noise;
  std::ranges::sort(sorted);
  for (double& each : noise) each = std::max(each, sorted[sorted.size() * 3 / 4]);
}

}  // namespace

Trajectory play(const Script& script, const Trial& trial, bool with_state) {
  Player player(script, trial.evaluations);
  player.advance_to(script.steps);
  if (with_state) player.trajectory().state = player.run().state();
  player.trajectory().script = script;
  return std::move(player.trajectory());
}

std::optional<Finding> first_not_finite(const Trajectory& trajectory) {
  for (const auto& [step, weights] : trajectory.weights) {
    for (const StateEntry& weight : weights) {
      const auto bad =
          std::ranges::find_if(weight.values, [](double value) { return !std::isfinite(value); });
      if (bad == weight.values.end()) continue;
      return Finding{.tensor = weight.owner,
                     .kind = std::isnan(*bad) ? kinds::nan : kinds::infinite,
                     .message = phrase("it is {} after step {}", std::isnan(*bad) ? "NaN" : "infinite", step),
                     .shape = weight.shape};
    }
  }
  return std::nullopt;
}

bool identical(const Trajectory& one, const Trajectory& other) {
  for (const auto& [step, weights] : one.weights) {
    if (!other.weights.contains(step)) continue;
    for (const StateEntry& weight : weights) {
      const StateEntry* same = counterpart(other.weights.at(step), weight);
      if (same != nullptr && same->values != weight.values) return false;
    }
  }
  return true;
}

Baseline::Baseline(Script script, const Trial& trial, bool with_state)
    : script_(std::move(script)),
      trial_(&trial),
      with_state_(with_state),
      expected_(play(script_, trial, with_state)) {}

double Baseline::tolerance_of(const std::string& weight) const {
  return std::max(usual_tolerance, trial_->tolerance_of({.name = weight}));
}

Agreement Baseline::compare(const Trajectory& actual) {
  Agreement agreement = compare_within_noise(actual);
  if (!agreement.difference || !nudged_.empty()) return agreement;
  std::vector<Trajectory> nudged;
  for (const double by : {-nudge, nudge}) {
    Script script = script_;
    script.nudge = by;
    nudged.push_back(play(script, *trial_, with_state_));
  }
  nudged_ = std::move(nudged);
  return compare_within_noise(actual);
}

Agreement Baseline::compare_within_noise(const Trajectory& actual) const {
  struct Progress {
    Values start;
    Values noise;
    double change = 0;
    double resolution = INFINITY;
  };
  std::map<std::string, Progress> progress;
  for (const auto& [step, weights] : expected_.weights) {
    for (const StateEntry& weight : weights) {
      const Values& values = weight.values;
      Progress& so_far = progress.try_emplace(weight.owner, values, Values(values.size())).first->second;
      for (std::size_t i = 0; i < values.size(); ++i)
        so_far.change = std::max(so_far.change, std::abs(values[i] - so_far.start[i]));
      if (!nudged_.empty())
        add_noise(so_far.noise, weight, nudged_[0].weights.at(step), nudged_[1].weights.at(step));
      const StateEntry* other =
          actual.weights.contains(step) ? counterpart(actual.weights.at(step), weight) : nullptr;
      if (other == nullptr) continue;

      double total_allowance = 0;
      std::optional<std::size_t> worst;
      const auto gap = [&](std::size_t i) { return std::abs(other->values[i] - values[i]); };
      for (std::size_t i = 0; i < values.size(); ++i) {
        const double allowance = tolerance_of(weight.owner) * so_far.change + noise_factor * so_far.noise[i] +
                                 static_cast<double>(step) * epsilon(weight.dtype) * std::abs(values[i]);
        total_allowance += allowance;
        if (!(gap(i) <= allowance) && (!worst || gap(i) > gap(*worst))) worst = i;
      }
      if (worst) {
        const double start = so_far.start[*worst];
        return {Finding{
            .tensor = weight.owner,
            .message = phrase("after step {} an element has changed by {:.5g}, where {:.5g} was expected",
                              step, other->values[*worst] - start, values[*worst] - start),
            .shape = weight.shape,
            .index = unravel(static_cast<std::int64_t>(*worst), weight.shape),
            .error = so_far.change > 0 && std::isfinite(gap(*worst))
                         ? std::optional(gap(*worst) / so_far.change)
                         : std::nullopt}};
      }
      if (so_far.change > 0) {
        so_far.resolution =
            std::min(so_far.resolution, total_allowance / static_cast<double>(values.size()) / so_far.change);
      }
    }
  }
  Agreement agreement{compare_states(actual.state)};
  for (const auto& [name, so_far] : progress) {
    if (std::isfinite(so_far.resolution))
      agreement.resolution = std::max(agreement.resolution, so_far.resolution);
  }
  if (agreement.resolution == 0) agreement.resolution = INFINITY;  // Nothing moved.
  return agreement;
}

std::optional<Finding> Baseline::compare_states(const State& actual) const {
  const State& weights = expected_.weights.rbegin()->second;
  for (const StateEntry& entry : expected_.state) {
    const StateEntry* other = counterpart(actual, entry);
    if (other == nullptr || other->shape != entry.shape ||
        std::ranges::count(weights, entry.owner, &StateEntry::owner) == 0)
      continue;
    Values noise(entry.values.size());
    if (!nudged_.empty()) add_noise(noise, entry, nudged_[0].state, nudged_[1].state);
    const double allowance = (tolerance_of(entry.owner) + 2 * epsilon(entry.dtype)) * largest(entry.values) +
                             noise_factor * largest(noise);
    for (std::size_t i = 0; i < noise.size(); ++i) {
      if (other->values[i] == entry.values[i] || std::abs(other->values[i] - entry.values[i]) <= allowance)
        continue;
      return Finding{.tensor = entry.owner,
                     .message = phrase("after step {} {} holds {:.5g}, where {:.5g} was expected",
                                       script_.steps, name_of(entry), other->values[i], entry.values[i])};
    }
  }
  return std::nullopt;
}

bool Baseline::recurs(Script actual) const {
  Script expected = script_;
  for (int again = 0; again < 2; ++again) {
    expected.key = actual.key = expected.key.fork("again");
    if (!Baseline(expected, *trial_, with_state_).compare(play(actual, *trial_, with_state_)).difference)
      return false;
  }
  return true;
}

bool Baseline::expect(Outcome& outcome, const Trajectory& actual, const Complaint& complaint) {
  if (const std::optional<Finding> bad = first_not_finite(expected_)) {
    outcome.skip(Reason::blocked, complaint.lead,
                 phrase("{}, on the expected side: {}", bad->tensor, bad->message));
    return true;
  }
  Agreement agreement = compare(actual);
  if (agreement.difference && actual.script && !recurs(*actual.script)) {
    outcome.skip(
        Reason::rounding, complaint.lead,
        "the runs part under one set of gradients and not under another, as when rounding decides a branch");
    return true;
  }
  if (agreement.difference) {
    Finding& finding = outcome.findings.emplace_back(std::move(*agreement.difference));
    finding.kind = complaint.kind;
    finding.message = complaint.lead + ": " + finding.message;
    finding.hint = complaint.hint;
    return false;
  }
  if (agreement.resolution <= coarsest_resolution) {
    outcome.verified = true;
    outcome.resolve(expected_.weights.begin()->second.front().dtype, agreement.resolution);
  } else {
    outcome.skip(Reason::rounding, complaint.lead, "the change in the parameters is lost in rounding");
  }
  return true;
}

}  // namespace gradgate
