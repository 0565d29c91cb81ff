// A layer matches a twin in float64: its own build, or what its author meant.
#include <algorithm>

#include "contracts/agreement/parity/parts.h"
#include "contracts/support/departures.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/slopes/thresholds.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"

namespace gradgate {
namespace {

/// The forward may be approximated this far in a type of its own, as a fast GELU is, with only a warning.
constexpr double widest_approximation = 2e-3;
/// Another algorithm may round this many times as much as the reference does.
constexpr double noise_margin = 32;

Finding complain(const TwinTensor& tensor, const std::string& lead, std::string hint) {
  Finding finding = departure(tensor);
  finding.message = phrase("{}, {} {}", lead, tensor.expected.label(), finding.message);
  finding.hint = std::move(hint);
  return finding;
}

bool is_far(const TwinTensor& output) {
  if (output.found.apart <= output.tolerance) return false;
  // What is left of a cancellation is mostly rounding, at every point anew.
  const bool rounding = output.found.bias <= output.allowed && output.found.growth > output.found.apart / 4;
  return !(output.found.apart <= widest_agreement) && !rounding;
}

void verify(Outcome& outcome, const Twins& twins, const TwinTensor& tensor) {
  if (tensor.expected.quantity == Quantity::output && tensor.expected.values->summarise().nan.count > 0) {
    outcome.blocked = {Owner::finite, tensor.expected.label() + " holds NaN, which cannot be compared"};
  } else if (tensor.resolution < 1) {
    outcome.verified = true;
    outcome.resolve(twins.precision, tensor.resolution);
  } else {
    outcome.skip(Reason::rounding, phrase("some tensors in {}", to_string(twins.precision)),
                 tensor.expected.label() + " is mostly rounding");
  }
}

/// `hint` explains a gradient that departs.
template <class Hint>
void judge_gradients(Outcome& outcome, Rig& wide, Rig& narrow, const Twins& twins, const std::string& lead,
                     const Hint& hint) {
  const std::vector<std::string> excused = lost_to_rounding(wide, narrow, twins.gradients);
  for (const TwinTensor& gradient : twins.gradients) {
    if (std::ranges::count(excused, gradient.expected.name) > 0) {
      outcome.skip(Reason::rounding, phrase("some tensors in {}", to_string(twins.precision)),
                   gradient.expected.label() + " is lost to rounding");
    } else if (!gradient.finite) {
      outcome.blocked = {Owner::finite, gradient.expected.label() + " is not finite"};
    } else if (gradient.departs) {
      outcome.findings.push_back(complain(gradient, lead, hint(*wide.find(gradient.expected.name))));
    } else {
      verify(outcome, twins, gradient);
    }
  }
}

/// A kernel written for float32 may read the bytes of float64 tensors as floats.
bool has_true_slopes(Rig& wide) {
  try {
    if (wide.trial().declared.forward_only) {
      const Observation outputs = outputs_of(wide.forward());
      return largest_gap(outputs,
                         nudged(wide, [&] { return outputs_of(wide.forward()); }, 1e-10)().front()) < 1e-4;
    }
    Survey survey(wide);
    if (unmeasurable(survey.point())) return false;
    const Judgements judgements = survey.run(wide.differentiable());
    const auto count = [&](Verdict verdict) {
      return std::ranges::count(judgements, verdict, [](const auto& entry) { return entry.second.verdict; });
    };
    return count(Verdict::pass) > 0 && count(Verdict::fail) + count(Verdict::inconclusive) == 0;
  } catch (const LayerError&) {
    return false;
  }
}

/// Names the first submodule whose result departs, of those that both twins have.
void blame_submodule(Outcome& outcome, Rig& wide, Rig& narrow, Dtype precision) {
  const Pass pass = wide.trial().pass();
  const std::vector<Output> ours = wide.subject().intermediates(pass);
  std::vector<Output> theirs = narrow.subject().intermediates(pass);
  for (const Output& expected : ours) {
    const auto actual = std::ranges::find(theirs, expected.name, &Output::name);
    if (actual == theirs.end() || actual->shape != expected.shape) continue;
    const SnapshotPtr values = hold(expected.values);
    const double apart = values->compare(*hold(actual->values), values->summarise().level, INFINITY).overall;
    theirs.erase(actual);
    if (apart <= std::max(2 * bias_floor(precision), outcome.findings.front().error.value_or(1) / 8))
      continue;
    for (Finding& finding : outcome.findings) {
      finding.stage = expected.name;
      finding.hint += phrase("; the first submodule to depart is {}, by {}", expected.name, percent(apart));
    }
    return;
  }
}

/// That of a rig's tensors, its outputs and autocast. A kernel does not choose its own by casting inside.
Dtype granted_precision(const Rig& rig) {
  Dtype stored = Dtype::float64;
  for (const Slot& slot : rig.slots()) {
    if (slot.is_weight() || slot.differentiable()) stored = coarser(stored, slot.dtype);
  }
  return stored == Dtype::float64 && rig.twin() != Twin::shipped
             ? stored
             : coarser(stored, rig.trial().traits.granted);
}

constexpr const char* too_noisy =
    "it is right on average, but far noisier than the reference in this type; look for a sum or a product "
    "that is kept in a narrower type, or for a race";

/// How far one tensor of a sample lies from the expected one, relative to its norm.
double gap_of(const Reading& tensor, const Observation& expected, const Observation& sample) {
  const auto is_it = [&](const Reading& reading) {
    return reading.label() == tensor.label() && reading.shape == tensor.shape;
  };
  const auto ours = std::ranges::find_if(expected, is_it);
  const auto theirs = std::ranges::find_if(sample, is_it);
  if (ours == expected.end() || theirs == sample.end()) return 0;
  const double gap =
      ours->values->compare(*theirs->values, ours->values->summarise().level, INFINITY).overall;
  return std::isfinite(gap) ? gap : 0;
}

/// What the reference's own rounding does to each tensor, measured when it is first asked for.
class ReferenceRounding {
 public:
  ReferenceRounding(Rig& oracle, Rig& layer, Dtype precision)
      : oracle_(oracle), layer_(layer), precision_(precision) {}

  /// Averaging over points forgives noise, so its size is held to the reference's.
  bool is_exceeded_by(const TwinTensor& tensor) {
    const double floor = std::max({4 * bias_floor(precision_), tensor.tolerance, 2 * tensor.found.bias});
    return !tensor.departs && !tensor.cancels && tensor.found.apart > floor &&
           tensor.found.apart > noise_margin * of(tensor);
  }

  /// A cancellation rounds alike at all nearby points, and does so in the reference's own float32 too.
  bool explains(const TwinTensor& tensor) {
    return !is_16_bit(epsilon(precision_)) && tensor.actual && tensor.finite && !tensor.factor() &&
           !is_far(tensor) && tensor.found.bias <= 2 * of(tensor);
  }

 private:
  double of(const TwinTensor& tensor) {
    if (samples_.empty()) {
      expected_ = observe(oracle_);
      samples_ = reference_rounding(oracle_, epsilon(precision_), observe);
      expected_ = named_like(outputs_of(layer_.forward()), expected_);
    }
    double rounding = 0;
    for (const Observation& sample : samples_)
      rounding = std::max(rounding, gap_of(tensor.expected, expected_, named_like(expected_, sample)));
    return rounding;
  }

  Rig& oracle_;
  Rig& layer_;
  Dtype precision_;
  Observation expected_;
  std::vector<Observation> samples_;
};

std::string which_side(Rig& oracle, std::size_t slot) {
  switch (Survey(oracle).run({slot}).at(slot).verdict) {
    case Verdict::pass:
    case Verdict::inert:
      return "the reference's gradient matches its measured slopes, so it is the layer's backward that is "
             "wrong";
    case Verdict::fail:
      return "the reference's own gradient does not match its measured slopes, so look there first";
    default:
      return "the outputs agree, so one of the two backwards is wrong";
  }
}

}  // namespace

Outcome compare_with_float64(Rig& wide, Rig& shipped) {
  const Trial& trial = shipped.trial();
  jitter(wide, first_point(trial));
  const Twins twins = compare_twins(wide, shipped);
  const std::string lead = phrase("in {}, beside the layer's own float64 build", to_string(twins.precision));
  Outcome outcome{.vacuous = "no output is floating"};
  for (const TwinTensor& output : twins.outputs) {
    if (!output.departs && !is_far(output)) {
      verify(outcome, twins, output);
    } else if (!output.finite && output.actual->summarise().nan.count > 0) {
      outcome.blocked = {Owner::finite, output.expected.label() + " is not finite"};
    } else {
      Finding& finding =
          outcome.findings.emplace_back(complain(output, lead,
                                                 "look for a branch of this type's own, or for a position, a "
                                                 "count or a long sum that is kept in it"));
      const bool large = output.found.bias > widest_approximation;
      if (is_far(output) || (large && output.factor())) continue;
      if (large && output.found.bias > 4 * output.allowed) {
        if (!output.below_rounding) continue;
        finding.exemption = exemptions::cancellation;
      }
      finding.kind = kinds::drift;
      outcome.verified = true;
      outcome.resolve(twins.precision, 2 * output.found.bias);
    }
  }
  if (!outcome.findings.empty()) {
    if (draw_differently(wide, shipped))
      return not_measured(Reason::random, "the layer draws other numbers in float64");
    if (!outcome.failed() || has_true_slopes(wide)) return outcome;
    return not_measured(
        Reason::unsupported,
        "in float64 the layer computes something else, whose slopes its backward does not give");
  }
  if (outcome.blocked) return outcome;
  judge_gradients(outcome, wide, shipped, twins, lead,
                  [](std::size_t) { return "look for a backward of this type's own"; });
  // On the host, `gradient` makes the same comparison for every tensor whose gradient is meant to be its
  // slope.
  const bool is_gradients = !trial.vouched && trial.engine == host_engine &&
                            std::ranges::any_of(outcome.findings, [&](const Finding& finding) {
                              return !is_surrogate(trial, wide.slots()[*wide.find(finding.tensor)]);
                            });
  if (is_gradients)
    return {.blocked =
                Blocked{Owner::gradient, "the gradients differ from those of the layer's float64 build",
                        Blocked::Otherwise::resume}};
  return outcome;
}

Outcome compare_with_oracle(Rig& oracle, Rig& layer) {
  const Trial& trial = layer.trial();
  const bool moves = !trial.declared.reference_as_built;
  jitter(oracle, first_point(trial), {.parameters = moves ? Reach().parameters : 0});
  // Constants may be written no longer than the type that ships needs.
  const Dtype least = trial.ships_wide() ? Dtype::float64 : Dtype::float32;
  const Dtype precision = coarser(coarser(least, granted_precision(layer)), granted_precision(oracle));
  Twins twins = compare_twins(oracle, layer, {.precision = precision, .move_parameters = moves});
  ReferenceRounding rounding(oracle, layer, precision);
  for (TwinTensor& output : twins.outputs) {
    if (!output.departs || !rounding.explains(output)) continue;
    output.departs = false;
    output.resolution = std::max(output.resolution, 4 * output.found.bias);
  }
  const std::string lead = layer.twin() == Twin::float64
                               ? "beside the reference"
                               : phrase("in {}, beside the reference", to_string(precision));
  Outcome outcome{.vacuous = "no output is floating"};
  for (const TwinTensor& output : twins.outputs) {
    if (output.departs || is_far(output)) {
      outcome.findings.push_back(
          complain(output, lead, "the forward does not compute what the reference does"));
    } else if (rounding.is_exceeded_by(output)) {
      outcome.findings.push_back(complain(output, lead, too_noisy));
    } else {
      verify(outcome, twins, output);
    }
  }
  if (outcome.failed()) {
    if (draw_differently(oracle, layer)) {
      for (Finding& finding : outcome.findings)
        finding.hint =
            "the two draw different random numbers; compare them in eval mode, or with the draws passed as "
            "inputs";
    }
    blame_submodule(outcome, oracle, layer, precision);
    return outcome;
  }
  for (const TwinTensor& gradient : twins.gradients) {
    if (rounding.is_exceeded_by(gradient)) outcome.findings.push_back(complain(gradient, lead, too_noisy));
  }
  std::size_t explained = 0;
  judge_gradients(outcome, oracle, layer, twins, lead,
                  [&](std::size_t slot) { return explained++ < 3 ? which_side(oracle, slot) : ""; });
  return outcome;
}

}  // namespace gradgate
