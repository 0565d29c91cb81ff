// A checkpoint, loaded into an instance from another seed, gives the same layer.
#include <algorithm>

#include "contracts/state/state.h"
#include "contracts/support/registered_state.h"
#include "harness/base/phrase.h"
#include "harness/compare/error_model.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

/// An instance after a forward and an update, with statistics that are no longer the initial ones.
Rig trained(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  jitter(rig, first_point(trial));
  if (trial.mode == Mode::eval) {
    Pass training = trial.pass();
    training.mode = Mode::train;
    try {
      rig.settle(training);
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the trial in train mode reports it.
    }
  }
  return rig;
}

bool concerns_weight(const Finding& finding, const Rig& source) {
  const auto slot = source.find(finding.tensor);
  return slot && source.slots()[*slot].is_weight();
}

Outcome compare_restored(Rig& source, Rig& restored) {
  std::vector<Finding> unsaved = compare_registered(source, restored, "the restored layer");
  for (Finding& finding : unsaved)
    finding.hint = "the checkpoint leaves it out, or loading does not put it back";
  const Observation expected = outputs_of(source.settle());
  const Observation actual = outputs_of(restored.settle());
  std::vector<Finding> overwritten =
      compare_registered(source, restored, "after its first forward, the restored layer");
  const auto look = [&] { return outputs_of(source.forward()); };
  Outcome outcome;
  const Comparison comparison = expect_same(outcome, expected, actual, nullptr);
  // A buffer that the outputs do not show may be a cache or a log, and be left out on purpose.
  const auto keep = [&](std::vector<Finding>& findings) {
    std::erase_if(findings, [&](const Finding& finding) {
      return comparison.same() && !concerns_weight(finding, source);
    });
    return !findings.empty();
  };
  // What the first forward derives again was rightly not saved.
  std::erase_if(unsaved, [&](const Finding& finding) {
    return comparison.same() && std::ranges::count(overwritten, finding.tensor, &Finding::tensor) == 0;
  });
  if (keep(unsaved)) {
    outcome.findings = std::move(unsaved);
  } else if (keep(overwritten)) {
    for (Finding& finding : overwritten) {
      finding.kind = kinds::overwritten;
      finding.hint = "the layer initialises itself again; keep the flag that says it has done so in a buffer";
    }
    outcome.findings = std::move(overwritten);
  } else if (!comparison.same()) {
    // State that is derived again after loading may round otherwise than when it was first made.
    const Comparison again = compare(look(), outputs_of(restored.forward()), nudged(source, look));
    const bool rounding = again.same() && same(actual, outputs_of(restored.forward()));
    outcome.verified = rounding;
    if (!rounding) {
      outcome.findings = blame_unregistered(source, restored, comparison.differences.front(),
                                            "the restored layer computes something else");
    }
  }
  return outcome;
}

/// State that the checkpoint lacks may act only later, as a count of steps does in a running mean.
void train_on(Outcome& outcome, Rig& source, Rig& restored) {
  constexpr int steps = 3;
  if (std::ranges::count(source.slots(), Role::buffer, &Slot::role) == 0) return;
  const Trial& trial = source.trial();
  attempt(outcome, "when training goes on after the load", [&] {
    Pass pass = trial.pass();
    for (int step = 1; step <= steps + 1 && !outcome.failed(); ++step) {
      // The last look is in eval mode, which reads what training has recorded.
      if (step > steps && trial.mode) pass.mode = Mode::eval;
      for (Rig* rig : {&source, &restored}) {
        displace(*rig, trial.key().fork("training").fork(step), {.parameters = 0, .inputs = 0.01});
      }
      const Observation expected = outputs_of(source.settle(pass));
      const Observation actual = outputs_of(restored.settle(pass));
      const Comparison comparison = compare(expected, actual, nullptr);
      if (comparison.same() || largest_gap(expected, actual) <= 16 * rounding_allowance(epsilon_of(source)))
        continue;
      outcome.findings = compare_registered(
          source, restored, phrase("{} steps after the load, the restored layer", std::min(step, steps)));
      for (Finding& finding : outcome.findings)
        finding.hint = "the checkpoint leaves out something that acts only later, such as a count of steps";
      if (outcome.findings.empty())
        outcome.findings =
            blame_unregistered(source, restored, comparison.differences.front(),
                               phrase("{} steps after the load, the restored layer computes something else",
                                      std::min(step, steps)));
    }
  });
}

Outcome check_trial(const Trial& trial) {
  Rig source = trained(trial);
  Saving* saving = source.subject().saving();
  if (saving == nullptr && std::ranges::all_of(source.slots(), &Slot::is_input))
    return {.vacuous = "the layer holds no tensors to save"};
  if (saving == nullptr)
    return not_measured(Reason::unsupported, "the layer cannot be saved; " + trial.how_to("save"));
  // A new instance has nothing to flush: loading alone must make it right.
  Trial unflushed = trial;
  unflushed.flush = false;
  Rig restored(unflushed, Twin::reseeded);
  try {
    restored.subject().saving()->load(saving->save());
  } catch (const Unsupported&) {
    throw;
  } catch (const LayerError& error) {
    return {.findings = {
                {.kind = kinds::throws,
                 .message = phrase("saving and loading into a new instance throws: {}", error.what()),
                 .hint = "look for a tensor that only a forward creates or resizes, or for state that the "
                         "framework's loader does not accept by default"}}};
  }
  restored.resync();
  for (std::size_t i = 0; i < source.slots().size(); ++i) {
    const auto twin = restored.find(source.slots()[i].name);
    if (twin && source.slots()[i].role == Role::input) restored.assign(*twin, source.point(i));
  }
  Outcome outcome = compare_restored(source, restored);
  if (outcome.verified && !outcome.failed() && !outcome.blocked && trial.mode != Mode::eval)
    train_on(outcome, source, restored);
  return outcome;
}

}  // namespace

Outcome check_serialize(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
