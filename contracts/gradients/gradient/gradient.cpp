// Backward matches measured slopes: in float64, in the precision that ships, and in every layout.
#include <algorithm>
#include <utility>

#include "contracts/gradients/gradient/parts.h"
#include "contracts/gradients/gradients.h"
#include "contracts/support/slopes.h"
#include "contracts/support/tf32.h"
#include "harness/base/phrase.h"
#include "harness/state/form.h"
#include "harness/subject/errors.h"
#include "harness/subject/variant.h"

namespace gradgate {
namespace {

/// Outputs that are all integers move with the tensors, and no gradient of theirs can be measured.
Outcome without_slopes(Outcome outcome, Rig& rig) {
  if (outcome.verified || outcome.vacuous.empty() || rig.differentiable().empty()) return outcome;
  const std::vector<Output> outputs = rig.forward().outputs;
  if (std::ranges::count(outputs, Dtype::integer, &Output::dtype) == std::ssize(outputs))
    return not_measured(Reason::no_backward, "no output is floating");
  return outcome;
}

/// For a kernel that runs only on its device, as Triton's do.
std::optional<Rig> float64_on_engine(const Trial& trial) {
  if (trial.engine == host_engine || trial.cold) return std::nullopt;
  Case on_engine = *trial.checked;
  on_engine.build = [&trial](Build request) {
    request.engine = trial.engine;
    return trial.checked->build(request);
  };
  Trial builder = trial;
  builder.checked = &on_engine;
  try {
    Rig rig(trial, builder.build(Twin::float64));
    rig.backward(random_upstream(rig.settle(), trial.key()));
    return rig;
  } catch (const LayerError&) {
    return std::nullopt;
  }
}

Outcome measure(const Trial& trial) {
  std::string why_not;
  std::optional<Rig> wide = trial.ships_wide() ? std::nullopt : settled_wide(trial, &why_not);
  if (!wide) wide = float64_on_engine(trial);
  if (wide) {
    Survey survey(*wide);
    const std::optional<Outcome> nothing = unmeasurable(survey.point());
    if (!nothing) return check_with_twin(survey);
    if (wide->twin() != Twin::oracle) return without_slopes(*nothing, *wide);
    why_not = "the reference cannot be measured";
  }
  Rig shipped = settled(trial, Twin::shipped);
  Outcome outcome = check_alone(shipped);
  if (!trial.ships_wide() && trial.engine == host_engine)
    outcome.skip(Reason::unsupported, "float64", why_not);
  return without_slopes(std::move(outcome), shipped);
}

/// A factorisation reads one triangle of a covariance, and its gradient is meant for moves that keep the
/// form.
void retry_within_forms(Outcome& outcome, const Trial& trial) {
  const auto is_square = [](const Finding& finding) {
    return finding.shape && may_have_form(*finding.shape);
  };
  if (std::ranges::none_of(outcome.findings, is_square)) return;
  const Rig rig(trial, Twin::shipped);
  Outcome warnings;
  for (const std::size_t index : rig.differentiable()) {
    const Slot& slot = rig.slots()[index];
    const Form form = form_of(slot, *rig.point(index));
    if (form == Form::none || std::ranges::count(outcome.findings, slot.name, &Finding::tensor) == 0)
      continue;
    warnings.findings.push_back(about(
        slot, kinds::form, phrase("its gradient is right only for moves that keep it {}", to_string(form)),
        "that is enough if whatever makes this input keeps it so"));
  }
  if (warnings.findings.empty()) return;
  Trial formed = trial;
  formed.keeps_forms = true;
  formed.reported = nullptr;
  Outcome again = measure(formed);
  if (again.failed() || again.undecided) return;
  outcome = std::move(again);
  outcome.absorb(std::move(warnings));
}

bool fails_on_slopes(const Finding& finding) {
  return is_failure(finding) && finding.kind != kinds::precision && finding.kind != kinds::layout;
}

/// Names the detach, where the gradient is right without it.
void blame_detaches(Outcome& outcome, const Trial& trial) {
  const bool all_held = trial.declared.surrogate && trial.declared.surrogate->tensors.empty();
  if (trial.traits.detaches.empty() || all_held) return;
  try {
    Rig rig = settled_widest(trial);
    rig.alter([pass = trial.pass()](Subject& subject) { subject.variant(variants::undetached, pass); });
    std::vector<std::size_t> slots;
    for (const Finding& finding : outcome.findings) {
      const auto slot = rig.find(finding.tensor);
      if (slot && fails_on_slopes(finding) && slots.size() < 3) slots.push_back(*slot);
    }
    if (slots.empty()) return;
    const Judgements judgements = Survey(rig).run(slots);
    if (!std::ranges::all_of(judgements,
                             [](const auto& entry) { return entry.second.verdict == Verdict::pass; }))
      return;
  } catch (const LayerError&) {
    return;
  }
  std::vector<std::string> names;
  for (const Finding& finding : outcome.findings) {
    if (fails_on_slopes(finding)) names.push_back(finding.tensor);
  }
  for (Finding& finding : outcome.findings) {
    if (!fails_on_slopes(finding)) continue;
    finding.hint = phrase("the gradient is right without the detach at {}{}", listing(trial.traits.detaches),
                          if_meant(trial, "surrogate", names));
  }
}

void list_limits(Outcome& outcome, const Trial& trial) {
  const auto note = [&](Kind kind, std::string message) {
    outcome.findings.push_back({.kind = kind, .message = std::move(message)});
  };
  for (const auto& tolerance : trial.declared.tolerances) {
    note(kinds::tolerance,
         phrase("an error of {} is accepted, as declared ({})", percent(tolerance.bound), tolerance.reason));
  }
  if (!trial.traits.straight_through.empty() && !trial.cold) {
    note(kinds::straight_through,
         phrase("measured with the values that {} cuts off the tape held constant, at {}",
                trial.declared.surrogate ? "the surrogate" : "a straight-through estimator",
                listing(trial.traits.straight_through)));
  }
  if (trial.traits.compiler_bypassed)
    note(kinds::compiled,
         "run eagerly, though it is meant to be compiled, so that its random draws are the same in every "
         "precision");
}

Outcome check_trial(const Trial& trial) {
  Outcome outcome = measure(trial);
  if (outcome.failed() || outcome.undecided) retry_within_forms(outcome, trial);
  if (outcome.failed()) blame_detaches(outcome, trial);
  blame_tf32(outcome, trial);
  list_limits(outcome, trial);
  return outcome;
}

}  // namespace

Outcome check_gradient(const Trials& trials) {
  std::vector<Finding> reported;
  Outcome total = over(trials, [&](Trial trial) {
    trial.reported = &reported;
    Outcome outcome = check_trial(trial);
    std::ranges::copy_if(outcome.findings, std::back_inserter(reported), fails_on_slopes);
    return outcome;
  });
  total.needs_gradient = true;
  return total;
}

}  // namespace gradgate
