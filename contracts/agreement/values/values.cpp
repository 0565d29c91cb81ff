// What holds at the example's values holds at others: zeros, ties, large and negated ones, repeated indices.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "contracts/agreement/agreement.h"
#include "contracts/agreement/values/domain.h"
#include "contracts/agreement/values/points.h"
#include "contracts/support/not_finite.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/compare/repeats.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

using Asks = ValueClass::Asks;

constexpr std::int64_t most_points = 64;
/// Outputs are well conditioned if rounding the inputs moves them by less than this share of their size.
constexpr double steady = 1e-2;

Observation floating_outputs(const Forward& forward) {
  Observation outputs = outputs_of(forward);
  std::erase_if(outputs, [](const Reading& output) { return output.dtype == Dtype::integer; });
  return outputs;
}

Observation floating_outputs_of(Rig& rig) { return floating_outputs(rig.forward()); }

std::int64_t count_of(const Observation& observation, Occurrences Summary::* which) {
  std::int64_t count = 0;
  for (const Reading& reading : observation) count += (reading.values->summarise().*which).count;
  return count;
}

/// The largest finite magnitude, or the largest finite difference from `other`.
double largest_of(const Observation& observation, const Observation* other = nullptr) {
  double largest = 0;
  for (std::size_t i = 0; i < observation.size(); ++i) {
    const bool subtracts = other != nullptr && i < other->size() && (*other)[i].shape == observation[i].shape;
    const SnapshotPtr values =
        subtracts ? observation[i].values->zip(Zip::difference, *(*other)[i].values) : observation[i].values;
    for (const double value : values_of(*values))
      largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  return largest;
}

class Prober {
 public:
  explicit Prober(const Trial& trial)
      : trial_(trial),
        screen_(trial, /*jitters=*/false),
        search_({.describe = [this](const Parameters& choices) { return describe(point_at(choices)); },
                 .screen = [this](const Parameters& choices) { return screen(point_at(choices)); },
                 .confirm = [this](const Parameters& choices) { return confirms(point_at(choices)); }},
                trial.parameters, trial.search.lost, most_points * trial.search.effort) {}

  const std::vector<ValuePoint>& points() const { return points_; }

  /// Given `only`, tries just that point.
  Outcome run(const Parameters& only) {
    points_ = value_points(trial_, screen_.example());
    if (points_.empty()) return {.vacuous = "no input can take other values"};
    ScreenResult example;
    if (std::optional<Blocked> blocked = screen_.calibrate(example)) return {.blocked = blocked};
    usual_ = floating_outputs({screen_.example().outputs});
    outcome_.vacuous = "the layer takes none of the other values";
    for (const ValuePoint& point : points_) {
      if ((!only.empty() && point.choices != only) || (!point.in_domain && reference() == nullptr)) continue;
      const Seen seen = search_.explore(point.choices);
      outcome_.verified = outcome_.verified || seen == Seen::agreed;
      outcome_.measures["points"] += seen == Seen::agreed;
      if (seen != Seen::lost) continue;
      const LostPoint& lost = *search_.loss_at(point.choices);
      enter_loss(outcome_, point.situation, lost.cause, lost.at.guessed ? Chooser::guess : Chooser::gradgate,
                 lost.exhausted);
      if (!lost.at.guessed) outcome_.point = point.choices;
    }
    if (search_.stop() == Stop::budget)
      outcome_.skip(Reason::budget, "the remaining values", "--effort looks further");
    if (search_.stop() == Stop::noise)
      outcome_.skip(Reason::rounding, "the remaining values", "the quick look is too noisy for this layer");
    outcome_.stopped = to_string(search_.stop());
    return std::move(outcome_);
  }

 private:
  const ValuePoint& point_at(const Parameters& choices) const {
    return *std::ranges::find(points_, choices, &ValuePoint::choices);
  }
  bool on_host() const { return trial_.engine == host_engine; }
  /// What the outputs are held to, if the case has a reference or runs on another engine.
  Rig* reference() {
    return screen_.oracle() != nullptr ? screen_.oracle() : on_host() ? nullptr : screen_.wide();
  }
  Rig* float64() {
    Rig* oracle = screen_.oracle();
    if (trial_.ships_wide()) return &screen_.shipped();
    return screen_.wide() != nullptr                                    ? screen_.wide()
           : oracle != nullptr && oracle->precision() == Dtype::float64 ? oracle
                                                                        : nullptr;
  }
  Dtype precision() const { return screen_.example().precision; }
  /// Past this, a result may rightly overflow the layer's own type.
  double ceiling() const { return precision() == Dtype::float16 ? 1e4 : 1e30; }

  /// A device may end its context at a value that the host would have refused with an exception.
  Activity describe(const ValuePoint& point) {
    return {.text = point.situation, .guessed = !point.in_domain || (!on_host() && reference() == nullptr)};
  }

  Rig& at(Rig& rig, const ValuePoint& point) {
    screen_.give(rig, point.inputs);
    if (&rig != &screen_.shipped()) rig.adopt(at(screen_.shipped(), point));
    return rig;
  }

  Sighting screen(const ValuePoint& point) {
    Outcome found;
    suspect_.reset();
    try {
      examine(point, found);
    } catch (const LayerError& error) {
      if (!point.in_domain || !counts_against({error})) return {Seen::refused};
      enter_throw(found, {error, Chooser::gradgate, point.situation});
    }
    const bool is_extreme = point.is_huge || precision() == Dtype::float16;
    for (Finding& finding : found.findings) {
      finding.point = point.choices;
      const bool overflows =
          finding.kind == kinds::range || finding.kind == kinds::nan || finding.kind == kinds::infinite;
      if (overflows && is_extreme && finding.exemption.empty())
        finding.exemption = exemptions::extreme_values;
    }
    const bool failed = found.failed();
    // One warning of a kind is enough.
    std::erase_if(found.findings, [&](const Finding& finding) {
      return !is_failure(finding) && std::ranges::count(outcome_.findings, finding.kind, &Finding::kind) > 0;
    });
    outcome_.absorb({.findings = std::move(found.findings)});
    if (failed) suspect_.reset();
    return {failed || suspect_ ? Seen::suspect : found.verified ? Seen::agreed : Seen::refused};
  }

  bool confirms(const ValuePoint& point) {
    if (!suspect_) return true;
    Outcome found = confirm(trial_, point.inputs, *suspect_, point.situation);
    for (Finding& finding : found.findings) finding.point = point.choices;
    const bool failed = found.failed();
    outcome_.absorb(std::move(found));
    return failed;
  }

  void examine(const ValuePoint& point, Outcome& found) {
    // The host comes first, so that it refuses what would end a device's context.
    const Observation expected =
        reference() != nullptr ? floating_outputs_of(at(*reference(), point)) : Observation();
    Rig& shipped = at(screen_.shipped(), point);
    const Forward forward = shipped.forward();
    const Observation outputs = floating_outputs(forward);
    const bool finite = count_of(outputs, &Summary::not_finite) <= count_of(usual_, &Summary::not_finite);
    if (point.in_domain && finite) {
      shipped.backward(random_upstream(forward, trial_.key()));
      examine_gradients(point, gradients_of(shipped), found);
      found.verified = true;
    }
    if (point.in_domain && !finite) examine_overflow(point, outputs, found);
    if (!found.findings.empty()) return;
    if (reference() != nullptr) examine_beside_reference(point, expected, outputs, found);
    if (!found.findings.empty() || !finite) return;
    if (point.in_domain && point.asks == Asks::accuracy) examine_accuracy(point, outputs, found);
    // An automatic backward can be wrong only where a branch cuts the tape, which one other sign shows.
    const bool is_automatic = trial_.traits.automatic_backward && reference() == nullptr;
    if (point.asks != Asks::slopes || point.is_huge ||
        (is_automatic && point.choices.begin()->second != "negated"))
      return;
    // Without float64, a step at larger values measures little but curvature.
    if (float64() == nullptr && point.choices.begin()->second == "times_10") return;
    ScreenResult look = screen_.look(point.inputs);
    const bool counts = look.sighting.failure == twin_differs ? reference() != nullptr : point.in_domain;
    if (look.sighting.seen == Seen::suspect && !look.not_finite && counts) suspect_ = std::move(look);
  }

  /// Zeros alone are as likely to be an initial state.
  bool holds_labels(const std::string& name) const {
    const ExampleTensors& example = screen_.example();
    const std::size_t place = example.place_of(name);
    return place < example.slots.size() && example.slots[place].is_input() &&
           is_whole(values_of(*example.values[place])) && example.values[place]->summarise().norm > 0;
  }

  void examine_gradients(const ValuePoint& point, const Observation& gradients, Outcome& found) {
    if (count_of(gradients, &Summary::not_finite) == 0) return;
    // A gradient that is too large for the type is no fault of the layer's.
    if (Rig* wide = float64(); wide != nullptr && largest_of(observe(at(*wide, point))) > ceiling()) return;
    for (const Reading& gradient : gradients) {
      std::optional<Finding> finding =
          first_not_finite(gradient, gradient.values->summarise().not_finite, point.situation);
      if (!finding) continue;
      finding->message += ", though every output is finite";
      if (holds_labels(gradient.name)) {
        finding->exemption = exemptions::of_labels;
        finding->point = point.choices;
        outcome_.absorb({.findings = {std::move(*finding)}});
        continue;
      }
      finding->hint = gradient_not_finite_hint + if_meant(trial_, "domain", {point.inputs.front().name});
      return found.findings.push_back(std::move(*finding));
    }
  }

  /// How far rounding the inputs to the layer's type moves the outputs in float64.
  double rounding_of(Rig& wide, const Observation& outputs) {
    double rounding = 0;
    for (const Observation& sample :
         nudged(wide, [&] { return floating_outputs_of(wide); }, epsilon(precision()))())
      rounding = std::max(rounding, largest_of(outputs, &sample));
    return rounding;
  }

  void examine_overflow(const ValuePoint& point, const Observation& outputs, Outcome& found) {
    const auto is_bad = [](const Reading& output) { return output.values->summarise().not_finite.count > 0; };
    const auto has_nan = [](const Reading& output) { return output.values->summarise().nan.count > 0; };
    const bool nan = std::ranges::any_of(outputs, has_nan);
    const Reading& output =
        nan ? *std::ranges::find_if(outputs, has_nan) : *std::ranges::find_if(outputs, is_bad);
    const Summary summary = output.values->summarise();
    Finding finding = *first_not_finite(output, nan ? summary.nan : summary.not_finite, point.situation);
    const std::string declaration = if_meant(trial_, "domain", {point.inputs.front().name});
    Rig* wide = float64();
    const Observation exact = wide != nullptr ? floating_outputs_of(at(*wide, point)) : outputs;
    if (count_of(exact, &Summary::not_finite) <= count_of(usual_, &Summary::not_finite)) {
      const double size = std::max(largest_of(exact), largest_of(usual_));
      if (size > ceiling() || rounding_of(*wide, exact) > std::max(steady, 16 * epsilon(precision())) * size)
        return;
      finding.kind = kinds::range;
      finding.message += ", and in float64 it is finite";
    } else if (count_of(exact, &Summary::nan) > 0 && point.asks == Asks::defined) {
      finding.exemption = exemptions::undefined_in_float64;
      finding.hint = "look for a division by a norm, a count or a spread that may be zero" + declaration;
      return found.findings.push_back(std::move(finding));
    } else if (nan && point.asks == Asks::range) {
      // An exponential of a cubic overflows float64 too, so a NaN here may have either cause.
      finding.kind = kinds::range;
      if (!stays_finite_in_float64(point)) finding.exemption = exemptions::no_float64;
    } else {
      return;
    }
    finding.hint =
        "look for an exponential that overflows, and use the stable form, such as softplus, logsumexp or a "
        "softmax less its maximum" +
        declaration;
    found.findings.push_back(std::move(finding));
  }

  /// Whether, on the way from the example to this point, the layer's type gives out where float64 holds.
  bool stays_finite_in_float64(const ValuePoint& point) {
    if (float64() == nullptr || trial_.ships_wide()) return false;
    ValuePoint nearer = point;
    for (int steps = 0; steps < 12; ++steps) {
      for (OtherInput& input : nearer.inputs) {
        Values values = values_of(*input.values->scaled(0.75));
        round_to(precision(), values);
        input.values = hold(values);
      }
      if (count_of(floating_outputs_of(at(screen_.shipped(), nearer)), &Summary::nan) == 0) return false;
      const Observation exact = floating_outputs_of(at(*float64(), nearer));
      if (count_of(exact, &Summary::not_finite) <= count_of(usual_, &Summary::not_finite))
        return largest_of(exact) < ceiling();
    }
    return false;
  }

  void examine_accuracy(const ValuePoint& point, const Observation& outputs, Outcome& found) {
    if (float64() == nullptr || trial_.ships_wide() || screen_.twin_threshold() > 0.5) return;
    Rig& wide = at(*float64(), point);
    const Observation exact = floating_outputs_of(wide);
    const double size = std::max(largest_of(exact), largest_of(usual_));
    const double error = largest_of(exact, &outputs);
    if (size > ceiling() || error <= std::max(steady, screen_.twin_threshold()) * size) return;
    if (const double rounding = rounding_of(wide, exact); rounding > steady * size || error <= 100 * rounding)
      return;
    found.findings.push_back(
        {.tensor = outputs.front().name,
         .kind = kinds::drift,
         .message = phrase("the outputs in {} are {} of their size away from float64's {}",
                           to_string(precision()), percent(error / size), point.situation),
         .hint =
             "look for a square that overflows, or a variance taken as the mean square less the squared mean",
         .error = error / size});
  }

  /// With zeros wherever the reference has no number that the layer's type could hold.
  Observation where_defined(Observation observation, std::span<const Observation> references) const {
    for (std::size_t i = 0; i < observation.size(); ++i) {
      Values values = values_of(*observation[i].values);
      for (const Observation& reference : references) {
        if (i >= reference.size() || reference[i].shape != observation[i].shape) continue;
        const Values theirs = values_of(*reference[i].values);
        for (std::size_t j = 0; j < values.size(); ++j)
          values[j] = std::abs(theirs[j]) < ceiling() ? values[j] : 0;
      }
      observation[i].values = hold(values);
    }
    return observation;
  }

  /// What rounding, and a step off a tie or a zero, do on the reference's side.
  std::vector<Observation> samples_of(Rig& reference) {
    std::vector<Observation> samples =
        reference_rounding(reference, kink_reach * std::min(epsilon(precision()), 1e-4), floating_outputs_of);
    TemporaryMove off = displace(reference, trial_.key().fork("off a tie"),
                                 {.parameters = 0, .inputs = 1e-7, .as_shipped = false});
    samples.push_back(floating_outputs_of(reference));
    off.go_back();
    // The host is judged by its own result, so here an engine need only be as good.
    if (screen_.oracle() == nullptr) {
      Rig host = settled(trial_, Twin::host);
      host.adopt(reference);
      samples.push_back(floating_outputs_of(host));
    }
    return samples;
  }

  void examine_beside_reference(const ValuePoint& point, const Observation& expected,
                                const Observation& outputs, Outcome& found) {
    std::vector<Observation> references{expected};
    const Observation inferred = floating_outputs(screen_.shipped().forward(trial_.pass(false)));
    for (const Observation* actual : {&outputs, &inferred}) {
      const auto defined = [&](const Observation& observation) {
        return where_defined(named_like(*actual, observation), references);
      };
      found.verified = true;
      if (largest_gap(defined(expected), defined(*actual)) <= screen_.twin_threshold()) continue;
      if (references.size() == 1) std::ranges::move(samples_of(*reference()), std::back_inserter(references));
      const Comparison comparison = compare(defined(expected), defined(*actual), [&] {
        std::vector<Observation> samples(references.size());
        std::ranges::transform(references, samples.begin(), defined);
        return samples;
      });
      if (comparison.same() || largest_gap(defined(expected), defined(*actual)) <= screen_.twin_threshold())
        continue;
      return found.findings.push_back(
          about(comparison.differences.front(), kinds::mismatch,
                phrase("{}{}, it differs from the reference", point.situation,
                       actual == &inferred ? " and autograd is off" : ""),
                "look for a shortcut, a table or an approximation that holds only near the example's values" +
                    if_meant(trial_, "domain", {point.inputs.front().name})));
    }
  }

  const Trial& trial_;
  Screen screen_;
  Search search_;
  std::vector<ValuePoint> points_;
  Observation usual_;                    ///< The floating outputs at the example.
  std::optional<ScreenResult> suspect_;  ///< The last point's, if only the full contracts can tell.
  Outcome outcome_;
};

}  // namespace

Outcome check_values(const Trials& trials) {
  Parameters only = trials.front().search.only;
  std::erase_if(only, [](const auto& choice) { return !choice.first.starts_with(values_prefix); });
  bool is_known = only.empty();
  bool failed = false;
  std::vector<std::string> choices;
  Outcome total = over(trials, [&](const Trial& trial) {
    if (failed && trial.mode != trials.front().mode) return Outcome();
    Prober prober(trial);
    Outcome outcome = prober.run(only);
    failed = failed || outcome.failed() || !outcome.error.empty();
    for (const ValuePoint& point : prober.points()) {
      is_known = is_known || point.choices == only;
      if (point.choices.size() == 1 && &trial == &trials.front())
        choices.push_back(point.choices.begin()->first + "=" + point.choices.begin()->second);
    }
    return outcome;
  });
  if (!is_known)
    throw std::invalid_argument("--set: this case has no such values; it has " + listed(choices));
  return total;
}

}  // namespace gradgate
