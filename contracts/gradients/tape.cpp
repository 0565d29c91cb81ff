// Every trainable tensor that moves the output gets a gradient.
#include <algorithm>
#include <cmath>
#include <map>

#include "contracts/gradients/effects/effects.h"
#include "contracts/gradients/gradients.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/explain/blame.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

/// What the trials so far have shown of one tensor.
struct TensorCoverage {
  Slot slot;
  bool reached = false;
  bool live = false;  ///< It got a gradient other than zero, or moved the outputs.
};

class Coverage {
 public:
  TensorCoverage& of(const Slot& slot) {
    const auto [entry, added] = places_.try_emplace(slot.name, tensors_.size());
    if (added) tensors_.push_back({slot});
    return tensors_[entry->second];
  }

  void summarise(Outcome& outcome) const {
    outcome.measures["reached"] =
        static_cast<double>(std::ranges::count_if(tensors_, &TensorCoverage::reached));
    outcome.measures["total"] = static_cast<double>(tensors_.size());
    if (outcome.failed()) return;
    const std::vector<Finding> unused = inputs.unused();
    outcome.absorb({.findings = unused});
    if (!has_measured) return;
    for (const TensorCoverage& tensor : tensors_) {
      if (tensor.live || std::ranges::count(unused, tensor.slot.name, &Finding::tensor) > 0) continue;
      Finding& finding = outcome.findings.emplace_back(
          about(tensor.slot, kinds::inert,
                tensor.reached ? "its gradient is zero and it does not move the outputs, in any example"
                               : "it gets no gradient and does not move the outputs, in any example"));
      if (tensor.slot.is_input()) {
        finding.exemption = exemptions::flat_input;
      } else if (trains_elsewhere && !some_train()) {
        finding.exemption = exemptions::trains_elsewhere;
        finding.hint =
            "the layer trains under another seed, at smaller inputs, or with one of them zero; give it a "
            "wider or another example";
      } else if (some_train()) {
        finding.exemption = exemptions::others_train;
        finding.hint = "it will never train; add an example that uses it, or remove it";
      } else {
        finding.hint =
            "no parameter of this layer trains; look for a sign, a rounding or a comparison with no "
            "estimator, or for weights that the forward does not use";
      }
    }
  }

  bool some_train() const {
    return std::ranges::any_of(
        tensors_, [](const TensorCoverage& tensor) { return tensor.live && !tensor.slot.is_input(); });
  }

  bool trains_elsewhere = false;
  bool has_measured = false;  ///< Some trial has shown which tensors move the outputs.
  InputUse inputs;

 private:
  std::vector<TensorCoverage> tensors_;
  std::map<std::string, std::size_t> places_;
};

Finding severed(const Trial& trial, const Slot& slot) {
  return about(
      slot, kinds::severed, "it moves the outputs but gets no gradient",
      trial.how_to(
          "severed",
          "look for a detach, a no_grad block, or values copied out of a tensor and into a new one") +
          if_meant(trial, slot.is_input() ? "constant" : "surrogate", {slot.name}));
}

/// Returns the names of the tensors that got no gradient, or only zeros.
std::vector<std::string> without_gradient(Rig& rig, Coverage& coverage, Outcome& outcome) {
  rig.backward(random_upstream(jitter(rig, first_point(rig.trial())), rig.trial().key()));
  std::vector<std::string> silent;
  for (const std::size_t slot : rig.differentiable()) {
    TensorCoverage& tensor = coverage.of(rig.slots()[slot]);
    tensor.reached = tensor.reached || rig.has_gradient(slot);
    if (rig.gradient(slot)->summarise().nonzero.count > 0) {
      tensor.live = outcome.verified = true;
    } else {
      silent.push_back(rig.slots()[slot].name);
    }
  }
  return silent;
}

Outcome find_cuts(Rig& shipped, Coverage& coverage) {
  const Trial& trial = shipped.trial();
  Outcome outcome{.vacuous = "no tensor moves the outputs"};
  const std::vector<std::string> silent = without_gradient(shipped, coverage, outcome);
  if (silent.empty()) return outcome;

  // Whether a tensor moves the outputs is measured best in float64, if its tape is the same there.
  std::vector<bool> reached;
  reached.reserve(silent.size());
  for (const std::string& name : silent) reached.push_back(shipped.has_gradient(*shipped.find(name)));
  std::optional<Rig> wide = settled_wide(trial);
  if (wide && !std::ranges::all_of(silent, [&](const auto& name) { return wide->find(name).has_value(); }))
    wide.reset();
  Rig& rig = wide ? *wide : shipped;
  Survey survey(rig);
  if (auto nothing = unmeasurable(survey.point())) return *nothing;

  std::vector<std::size_t> slots;
  slots.reserve(silent.size());
  for (const std::string& name : silent) slots.push_back(*rig.find(name));
  const Judgements judgements = survey.run(slots);
  coverage.has_measured = true;
  std::vector<Finding> cuts;
  for (std::size_t i = slots.size(); i-- > 0;) {
    const Slot& slot = rig.slots()[slots[i]];
    const Judgement& judgement = judgements.at(slots[i]);
    if (judgement.verdict == Verdict::inert) continue;
    coverage.of(slot).live = true;
    // Zeros in place of a slope are a wrong gradient, not a cut.
    if (reached[i] || may_be_cut(trial, slot)) continue;
    if (judgement.verdict == Verdict::inconclusive) {
      outcome.undecided = {judgement.obstacle, slot.name + " gets no gradient, and "};
    } else {
      cuts.push_back(severed(trial, slot));
    }
  }
  std::ranges::stable_partition(
      cuts, [&](const Finding& cut) { return !rig.slots()[*rig.find(cut.tensor)].is_input(); });
  blame_stages(survey.point(), cuts);
  outcome.findings = std::move(cuts);
  return outcome;
}

std::vector<std::size_t> reached_slots(Rig& rig, const Pass& pass, bool& reentrant) {
  Forward forward;
  try {
    forward = rig.forward(pass);
  } catch (const Unsupported&) {
    // A reentrant checkpoint refuses such a pass. Constants show what it loses, and use the instance up.
    reentrant = true;
    for (const std::size_t input : pass.without_gradient)
      rig.alter([input](Subject& subject) { subject.hold_constant(input); });
    forward = rig.forward();
  }
  rig.backward(random_upstream(forward, rig.trial().key()));
  std::vector<std::size_t> slots = rig.differentiable();
  std::erase_if(slots, [&](std::size_t slot) { return !rig.has_gradient(slot); });
  return slots;
}

/// A model's first layer gets inputs that need no gradient. The first input is held alone before the others
/// join it, because a function takes its weights as inputs.
std::vector<Finding> lost_as_first_layer(Rig& rig) {
  std::vector<std::size_t> inputs = rig.differentiable();
  std::erase_if(inputs, [&](std::size_t slot) { return !rig.slots()[slot].is_input(); });
  if (inputs.empty()) return {};
  Pass pass = rig.trial().pass();
  bool reentrant = false;
  std::vector<std::size_t> expected = reached_slots(rig, pass, reentrant);
  std::vector<Finding> lost;
  for (const std::size_t input : inputs) {
    std::erase(expected, input);
    if (expected.empty() || !lost.empty()) break;
    pass.without_gradient.push_back(input);
    if (input != inputs.front() && input != inputs.back()) continue;
    const std::vector<std::size_t> reached = reached_slots(rig, pass, reentrant);
    for (const std::size_t slot : expected) {
      if (std::ranges::count(reached, slot) > 0) continue;
      lost.push_back(about(
          rig.slots()[slot], kinds::needs_input_gradient,
          phrase("it loses its gradient when {}, so it will not train in a model's first layer",
                 input == inputs.front() ? rig.slots()[input].name + " needs none" : "no input needs one"),
          reentrant ? "a reentrant checkpoint does this; pass use_reentrant=False"
                    : "look for a wrong index into needs_input_grad"));
      if (reentrant) lost.back().exemption = exemptions::reentrant_checkpoint;
    }
  }
  return lost;
}

/// The floating outputs that move with the trainable tensors, and carry no gradient beside others that do.
std::vector<Finding> detached_outputs(Rig& rig) {
  const Forward forward = rig.forward();
  const auto is_detached = [](const Output& output) {
    return output.dtype != Dtype::integer && !output.claims_gradient;
  };
  if (std::ranges::none_of(forward.outputs, is_detached)) return {};
  TemporaryMove away = displace(rig, rig.trial().key().fork("detached"), {.inputs = 0});
  const Forward moved = rig.forward();
  away.go_back();
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < std::min(forward.outputs.size(), moved.outputs.size()); ++i) {
    const Output& output = forward.outputs[i];
    if (!is_detached(output) || same(outputs_of({{output}}), outputs_of({{moved.outputs[i]}}))) continue;
    findings.push_back(
        about(Slot{.name = output.name, .shape = output.shape}, kinds::detached,
              "this output moves with the parameters, but carries no gradient",
              "a loss that is made from it trains nothing; a statistic that is only logged is fine"));
  }
  return findings;
}

bool trains(Rig& rig) try {
  rig.backward(random_upstream(rig.forward(), rig.trial().key()));
  return std::ranges::any_of(rig.differentiable(), [&](std::size_t slot) {
    const double norm = rig.gradient(slot)->summarise().norm;
    return !rig.slots()[slot].is_input() && norm > 0 && std::isfinite(norm);
  });
} catch (const LayerError&) {
  return false;  // The values are outside the layer's domain.
}

/// The few ReLUs of a narrow layer may all be dead by chance.
bool trains_under_other_seeds(Trial trial) {
  constexpr int seeds = 4;
  trial.pool = nullptr;
  for (int i = 0; i < seeds; ++i) {
    ++trial.seed;
    if (Rig rig = settled(trial, Twin::shipped); trains(rig)) return true;
  }
  return false;
}

/// The example may lie outside a kernel's support, or hold a mask that switches the weights off.
bool trains_at_other_inputs(Rig& rig) {
  const auto trains_with = [&](const std::vector<Shift>& shifts) {
    TemporaryMove moved(rig, shifts);
    const bool found = trains(rig);
    moved.go_back();
    return found;
  };
  std::vector<Shift> smaller;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (!slot.is_input() || slot.dtype == Dtype::integer || slot.float8 || slot.size() == 0) continue;
    smaller.push_back(scaling(rig, i, 1.0 / 64));
  }
  // With its only input at zero a layer is not at work.
  const auto trains_without = [&](Shift shift) {
    shift.by.factor = 0;
    return smaller.size() > 1 && trains_with({shift});
  };
  return trains_with(smaller) || std::ranges::any_of(smaller, trains_without);
}

Outcome check_gradients(Rig& shipped, Coverage& coverage) {
  Outcome outcome = find_cuts(shipped, coverage);
  for (const std::size_t slot : shipped.differentiable()) {
    if (coverage.of(shipped.slots()[slot]).live) coverage.inputs.vouch_for(shipped.slots()[slot].name);
  }
  coverage.inputs.examine(shipped);
  const bool has_parameters = std::ranges::count(shipped.slots(), Role::parameter, &Slot::role) > 0;
  if (has_parameters && !coverage.some_train() && !coverage.trains_elsewhere && !outcome.failed())
    coverage.trains_elsewhere = trains_at_other_inputs(shipped) || trains_under_other_seeds(shipped.trial());
  // Only a subject with a tape knows which gradients are wanted.
  if (!outcome.verified || outcome.failed() || !shipped.subject().has_tape()) return outcome;
  attempt(outcome, "with other weights", [&] { outcome.absorb({.findings = detached_outputs(shipped)}); });
  attempt(outcome, "as a model's first layer",
          [&] { outcome.absorb({.findings = lost_as_first_layer(shipped)}); },
          {.hint = "there the inputs need no gradient; look for a value that only their branch of the "
                   "backward sets"});
  return outcome;
}

Outcome check_trial(Trial trial, bool as_built, Coverage& coverage) {
  // A tensor that moves the outputs only through an estimator's detach is still severed.
  trial.traits.straight_through.clear();
  Rig shipped = settled(trial, Twin::shipped);
  Outcome outcome = check_gradients(shipped, coverage);
  if (as_built) outcome.absorb({.findings = dropped_work(shipped)});
  return outcome;
}

}  // namespace

Outcome check_tape(const Trials& trials) {
  Coverage coverage;
  Outcome outcome;
  // Every example is run even after a failure, so that all cuts show at once.
  for (const Trial& trial : trials) {
    if (trial.mode != trials.front().mode && outcome.failed()) break;
    outcome.absorb(in_trial(trial, trials, [&](const Trial& one) {
      return check_trial(one, one.mode == trials.front().mode, coverage);
    }));
  }
  coverage.summarise(outcome);
  return outcome;
}

}  // namespace gradgate
