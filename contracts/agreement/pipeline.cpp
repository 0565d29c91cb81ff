// A layer gives eager's results when it is captured, compiled, mapped, recomputed or materialised.

#include "contracts/agreement/agreement.h"

#include <algorithm>
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/variant.h"

namespace gradgate {
namespace {

Comparison compare_with_eager(Outcome& outcome, Rig& eager, Rig& captured) {
  captured.adopt(eager);
  const auto look = [&] { return observe(eager); };
  const Observation expected = look();
  return expect_same(outcome, expected, observe(captured), nudged(eager, look));
}

Outcome check_capture(const Trial& trial, std::string_view what) {
  Rig eager = settled(trial, Twin::shipped);
  Rig captured(trial, Twin::shipped);
  captured.settle();
  captured.alter([what, pass = trial.pass()](Subject& subject) { subject.variant(what, pass); });
  const std::string lead =
      what == variants::traced ? "traced once" : "with forward and backward captured once";

  Outcome outcome;
  Comparison comparison = compare_with_eager(outcome, eager, captured);
  if (!comparison.same()) {
    return {.findings = {about(comparison.differences.front(), kinds::mismatch,
                               lead + ", it differs from eager at once",
                               "the capture drops or changes an operation")}};
  }
  // One tensor at a time, which names the one that was baked in. Inputs move far, to take other branches.
  for (std::size_t slot = 0; slot < eager.slots().size(); ++slot) {
    const Slot& tensor = eager.slots()[slot];
    if ((!tensor.is_weight() && tensor.role != Role::input) || tensor.dtype == Dtype::integer) continue;
    const SnapshotPtr kept = eager.point(slot);
    jitter(eager, first_point(trial), {.inputs = 0.5, .frozen = true, .only = {&slot, 1}});
    comparison = compare_with_eager(outcome, eager, captured);

    eager.assign(slot, kept);
    if (comparison.same()) continue;
    outcome.findings.push_back(about(tensor, kinds::baked,
                                     phrase("{}, it does not follow a change of this tensor: {}", lead,
                                            comparison.differences.front().description),
                                     "its values were baked in at capture: look for item(), tolist(), a "
                                     "branch on them, or a cached copy"));
  }
  return outcome;
}

struct Way {
  std::string variant;
  Kind kind;
  std::string how;  ///< Such as "compiled".
  std::string hint;
};

Outcome check_route(const Trial& trial, const Way& route) {
  Rig eager = settled(trial, Twin::shipped);
  Rig other(trial, Twin::shipped);
  other.settle();
  if (route.kind.name == kinds::compiled.name || route.kind.name == kinds::mapped.name) {
    if (draws(eager))
      return {.not_tried = {{Reason::random, route.how,
                             "it draws random numbers, which this route draws in its own way"}}};
  }
  // The values come first, so that they pass through the checkpoint of a layer that is materialised.
  jitter(eager, first_point(trial));
  other.adopt(eager);
  other.subject().variant(route.variant, trial.pass());
  other.resync();
  const auto look = [&] { return observe(eager); };
  const Observation expected = look();
  Outcome outcome;
  const Comparison comparison = expect_same(outcome, expected, observe(other), nudged(eager, look));
  if (comparison.same()) return outcome;
  const Difference& first = comparison.differences.front();
  if (first.quantity != Quantity::buffer || route.kind.name != kinds::checkpointed.name) {
    return {.findings = {about(first, route.kind, route.how + ", it differs from eager", route.hint)}};
  }
  Finding twice =
      about(first, kinds::recomputed, "recomputation updates a buffer twice",
            "the forward runs again inside backward, so a sum or a running mean counts the batch twice");
  return {.findings = {twice}, .verified = true};
}

std::vector<Way> ways_for(const Trial& trial, const Rig& rig) {
  std::vector<Way> routes;
  if (trial.asked_for || trial.traits.custom_operator) {
    routes.push_back({std::string(variants::compiled), kinds::compiled, "compiled",
                      "look for a custom operator that does not declare what it writes, or for state that "
                      "the compiler does not see"});
  }
  std::size_t rank = 0;
  for (const Slot& slot : rig.slots())
    rank = slot.role == Role::input ? std::max(rank, slot.shape.size()) : rank;
  for (std::size_t place = 0; place <= rank && (trial.asked_for || trial.traits.batching_rule); ++place) {
    routes.push_back({phrase("{}{}", variants::mapped, place), kinds::mapped,
                      phrase("mapped over a new axis at place {}", place),
                      "the batching rule must follow the mapped axis of each argument, wherever it is"});
  }
  if (!trial.asked_for) return routes;
  const std::string of_recomputation =
      "the second forward must repeat the first: look for a buffer that the first changes, or a generator of "
      "the layer's own";
  routes.push_back({std::string(variants::checkpointed), kinds::checkpointed, "recomputed under a checkpoint",
                    of_recomputation});
  routes.push_back({std::string(variants::checkpointed_reentrantly), kinds::checkpointed,
                    "recomputed under a reentrant checkpoint", of_recomputation});
  routes.push_back({std::string(variants::materialised), kinds::materialised,
                    "built on the meta device, reset and loaded",
                    "a buffer that is not in the checkpoint must be filled by reset_parameters"});
  return routes;
}

void follow(Outcome& outcome, const std::string& how, const std::function<Outcome()>& route,
            bool runs_own_rule = false) {
  try {
    outcome.absorb(route());
  } catch (LayerError& error) {
    // The backward of a route is mostly the framework's machinery, whose throws are refusals.
    if (!runs_own_rule) error.phase = Phase::other;
    enter_throw(outcome, {error, runs_own_rule ? Chooser::own_rule : Chooser::gradgate, how});
  }
}

Outcome check_trial(const Trial& trial) {
  Outcome outcome;
  Rig rig = settled(trial, Twin::shipped);
  if (trial.traits.custom_operator) outcome.findings = rig.subject().audit_custom_operators(trial.pass());
  for (Finding& finding : outcome.findings) finding.kind = kinds::custom_operator;
  if (trial.asked_for) {
    follow(outcome, "traced", [&] { return check_capture(trial, variants::traced); });
    if (outcome.verified && !outcome.failed())
      follow(outcome, "with its backward captured",
             [&] { return check_capture(trial, variants::traced_with_backward); });
  }
  for (const Way& route : ways_for(trial, rig)) {
    if (std::ranges::count(outcome.findings, std::string(route.kind), &Finding::kind) == 0)
      follow(
          outcome, route.how, [&] { return check_route(trial, route); },
          route.kind.name == kinds::mapped.name && trial.traits.batching_rule);
  }
  return outcome;
}

}  // namespace

Outcome check_pipeline(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
