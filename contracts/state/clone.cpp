// A clone, cold or after a forward, is the same layer and shares nothing with it.
#include <algorithm>

#include "contracts/state/state.h"
#include "contracts/support/registered_state.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

std::vector<Finding> compare_structure(Rig& original, Rig& copy) {
  std::vector<Finding> findings = compare_registered(original, copy, "the clone");
  for (Finding& finding : findings) finding.hint = "the clone leaves a part out, or builds it anew";
  for (const Slot& slot : original.slots()) {
    const auto index = copy.find(slot.name);
    if (!index || slot.is_input()) continue;
    const Slot& twin = copy.slots()[*index];
    if (twin.role != slot.role) {
      findings.push_back(about(slot, kinds::role,
                               slot.role == Role::frozen ? "it is frozen, and in the clone it is not"
                                                         : "it is not trained alike in the clone",
                               "copy each tensor's requires_grad flag"));
    }
    if (!std::ranges::is_permutation(slot.aliases, twin.aliases)) {
      findings.push_back(
          about(slot, kinds::tie,
                slot.aliases.size() > twin.aliases.size()
                    ? phrase("it is tied to {}, and in the clone it is not", listing(slot.aliases))
                    : phrase("only in the clone is it tied to {}", listing(twin.aliases)),
                "tie the clone's tensors as the original's are, after copying"));
    }
  }
  if (original.subject().mode() != copy.subject().mode()) {
    findings.push_back({.kind = kinds::mode,
                        .message = "the clone is not in the mode of the original",
                        .hint = "copy the training flag"});
  }
  return findings;
}

/// Writes to every floating tensor of `writer`, and reports what `reader` notices.
std::vector<Finding> shared_state(Rig& writer, Rig& reader, const std::string& leak) {
  const auto look = [&] { return outputs_of(reader.forward()); };
  reader.notice_written_weights();
  const Observation before = look();
  reader.subject();  // Puts back what that forward changed.
  std::vector<Shift> shifts;
  for (std::size_t i = 0; i < writer.slots().size(); ++i) {
    const Slot& slot = writer.slots()[i];
    if (slot.is_input() || slot.dtype == Dtype::integer) continue;
    shifts.push_back({i, {Motion::shrink, writer.direction_in(writer.trial().key(), writer.whole(i)), 0.25}});
  }
  TemporaryMove written(writer, shifts);
  std::vector<Finding> findings;
  const std::string hint = "the two hold the same memory; copy it, or copy it at the first write";
  for (std::size_t i = 0; i < reader.slots().size(); ++i) {
    if (reader.slots()[i].is_input() || reader.holds_point(i)) continue;
    findings.push_back(about(reader.slots()[i], kinds::shared, leak, hint));
  }
  if (findings.empty()) {
    const Comparison after = compare(before, look(), nullptr);
    if (!after.same()) {
      findings.push_back(
          about(after.differences.front(), kinds::shared, leak,
                "look for a hook, a closure or a pointer that still refers to the other instance"));
    }
  }
  written.go_back();
  return findings;
}

Outcome compare_behaviour(Rig& original, Rig& copy) {
  if (!original.is_settled()) {
    original.settle();
    copy.settle();
  }
  Outcome outcome;
  const Observation expected = observe(original);
  const Comparison comparison =
      expect_same(outcome, expected, observe(copy), nudged(original, [&] { return observe(original); }));

  if (comparison.same()) {
    // A forward that does not repeat would look like a leak. That is for `purity` to report.
    const Observation once = outputs_of(copy.forward());
    if (!same(once, outputs_of(copy.forward()))) return outcome;
    outcome.findings = shared_state(original, copy, "a write to the original shows in the clone");
    if (!outcome.failed())
      outcome.findings = shared_state(copy, original, "a write to the clone shows in the original");
  } else if (const Difference& first = comparison.differences.front(); first.quantity == Quantity::output) {
    outcome.findings = blame_unregistered(original, copy, first, "the clone computes something else");
  } else {
    outcome.findings = {about(first, kinds::differs,
                              "the clone gives the same outputs but does not train alike",
                              "look for a hook, a closure or a pointer that still refers to the original")};
  }
  return outcome;
}

Outcome check_clone_of(Rig& original, const std::string& when) {
  Cloning* cloning = original.subject().cloning();
  if (cloning == nullptr && std::ranges::all_of(original.slots(), &Slot::is_input))
    return {.vacuous = "the layer holds no tensors to copy"};
  if (cloning == nullptr) throw Unsupported("the layer offers no clone; " + original.trial().how_to("clone"));
  std::unique_ptr<Subject> cloned;
  Outcome outcome;
  try {
    cloned = cloning->clone();
  } catch (const Unsupported&) {
    throw;
  } catch (const LayerError& error) {
    outcome.findings.push_back(
        {.kind = kinds::throws,
         .message = phrase("cloning throws: {}", error.what()),
         .hint = "look for a member that cannot be copied, such as a tensor with a history"});
  }
  if (cloned) {
    Rig copy(original.trial(), std::move(cloned));
    outcome.findings = compare_structure(original, copy);
    if (!outcome.failed()) outcome = compare_behaviour(original, copy);
  }
  for (Finding& finding : outcome.findings) finding.message += " (cloned " + when + ")";
  return outcome;
}

Outcome check_cold(const Trial& trial) {
  // Weights are moved first, or a clone that builds them anew would get the zeros and ones right.
  Rig cold(trial, Twin::shipped);
  displace(cold, first_point(trial), {.parameters = 0.01, .inputs = 0, .frozen = true});
  return check_clone_of(cold, "before any forward");
}

Outcome check_trial(const Trial& trial, bool as_built) {
  // Only a forward puts an instance in its other mode.
  Outcome outcome = as_built ? check_cold(trial) : Outcome();
  if (outcome.failed()) return outcome;

  Rig warm = settled(trial, Twin::shipped);
  jitter(warm, first_point(trial), {.frozen = true});
  warm.settle();
  outcome.absorb(check_clone_of(warm, "after a forward"));
  return outcome;
}

}  // namespace

Outcome check_clone(const Trials& trials) {
  return over(trials,
              [&](const Trial& trial) { return check_trial(trial, trial.mode == trials.front().mode); });
}

}  // namespace gradgate
