// A layer's views of its state agree, and nothing that trains or differs between instances is unregistered.
#include <algorithm>

#include "contracts/state/state.h"
#include "contracts/state/surface/views.h"
#include "contracts/support/registered_state.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

std::vector<Finding> unregistered_trainables(Rig& rig) {
  rig.forward();
  HiddenState* state = rig.subject().hidden_state();
  std::vector<Finding> findings;
  for (const HiddenTensor& tensor : state ? state->hidden_tensors() : std::vector<HiddenTensor>()) {
    if (!tensor.trainable) continue;
    findings.push_back(
        {.tensor = tensor.name,
         .kind = kinds::unregistered,
         .message = "it gets a gradient but is not registered, so no optimiser or checkpoint sees it",
         .hint = rig.trial().how_to("register"),
         .shape = tensor.shape});
  }
  return findings;
}

/// Gives an instance from another seed every registered tensor, in each of the ways that a layer may rely on
/// to derive the rest. If none makes it compute the same, it has state that is not registered.
std::vector<Finding> unregistered_state(const Trial& trial) {
  Rig original = settled(trial, Twin::shipped);
  original.subject().flush_caches();
  const auto look = [&] { return outputs_of(original.forward()); };
  const Observation expected = look();
  std::vector<Finding> findings;
  for (const bool load : {false, true}) {
    Rig reseeded(trial, Twin::reseeded);
    if (original.initialises_itself()) reseeded.settle();
    if (load) {
      try {
        Saving* saving = original.subject().saving();
        if (saving == nullptr) break;
        reseeded.subject().saving()->load(saving->save());
        reseeded.resync();
      } catch (const LayerError&) {
        break;  // For `serialize` to report.
      }
    }
    reseeded.adopt(original);
    // Two forwards, as the original has had, so that a counter is the same in both.
    if (!reseeded.is_settled()) {
      reseeded.settle();
      reseeded.adopt(original);
    }
    if (!compare_registered(original, reseeded, "").empty()) return {};  // Shapes depend on the seed.
    const Comparison comparison = compare(expected, outputs_of(reseeded.forward()), nudged(original, look));
    if (comparison.same()) return {};
    findings = blame_unregistered(
        original, reseeded, comparison.differences.front(),
        "an instance from another seed, given every registered tensor, computes something else");
  }
  return findings;
}

Outcome check_one_instance(const Trial& trial, bool first) {
  Outcome outcome{.verified = true};
  // Until its first forward an instance is the same in every trial.
  Rig rig = first ? Rig(trial, Twin::shipped) : settled(trial, Twin::shipped);
  if (first) {
    outcome.findings = check_views(rig);
    for (Finding& finding : outcome.findings) finding.message += " (before the first forward)";
    if (outcome.failed()) return outcome;
    rig.settle();
  }
  jitter(rig, first_point(trial));
  outcome.findings = check_views(rig);
  outcome.absorb({.findings = unregistered_trainables(rig)});
  for (const Slot& slot : rig.slots()) {
    if (!slot.is_input()) outcome.measures["elements"] += static_cast<double>(slot.size());
  }
  return outcome;
}

}  // namespace

Outcome check_surface(const Trials& trials) {
  return over(trials, [&](const Trial& trial) {
    Outcome outcome = check_one_instance(trial, &trial == &trials.front());
    if (!outcome.failed()) outcome.findings = unregistered_state(trial);
    return outcome;
  });
}

}  // namespace gradgate
