#include "contracts/state/cache/histories.h"

#include <algorithm>

#include "contracts/support/cold_twin.h"
#include "contracts/support/redraw.h"
#include "harness/base/phrase.h"
#include "harness/state/form.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

constexpr const char* keyed_on_inputs =
    "a result is kept under a key that leaves the values out, such as a shape, a length or an address";

/// Other values that stay in the example's domain. Returns the names of the inputs that changed.
std::vector<std::string> change_inputs(Rig& rig) {
  std::vector<std::string> changed;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (!slot.is_input() || slot.float8 || slot.size() == 0) continue;
    const SnapshotPtr before = rig.point(i);
    if (slot.role == Role::input) {
      const auto direction =
          has_order(slot, *before) ? std::nullopt : std::optional(rig.trial().key().fork("other inputs"));
      rig.move({i, {Motion::shrink, rig.direction_in(direction, rig.whole(i)), 0.1}});
    } else if (!is_offsets(slot, rig.slots(), *before) && form_of(slot, *before) == Form::none) {
      Values values = values_of(*before);
      // Sorted values stay sorted, and others go round by one row.
      if (has_order(slot, *before)) {
        if (slot.shape.back() > 2) values[values.size() - 2] = values.back();
      } else {
        std::ranges::rotate(values,
                            values.begin() + slot.size() / (slot.shape.empty() ? 1 : slot.shape.front()));
      }
      rig.assign(i, hold(values));
    }
    if (before->first_difference(*rig.point(i))) changed.push_back(slot.name);
  }
  return changed;
}

/// A new instance at the warm one's point.
Rig cold_copy(const Rig& warm) {
  Rig cold = cold_twin(warm);
  cold.adopt(warm);
  return cold;
}

void follow_inputs(Outcome& outcome, Rig& warm) {
  Pass pass = warm.trial().pass();
  warm.forward(pass);
  const std::vector<SnapshotPtr> example = warm.point();
  const std::vector<std::string> changed = change_inputs(warm);
  if (changed.empty()) return;
  const auto put_back = [&] {
    for (std::size_t i = 0; i < example.size(); ++i) {
      if (warm.slots()[i].is_input()) warm.assign(i, example[i]);
    }
  };
  attempt(outcome, "on other inputs", [&] {
    pass.refill = true;
    const Observation refilled = outputs_of(warm.forward(pass));
    Rig cold = cold_copy(warm);
    const auto look = [&] { return outputs_of(cold.forward()); };
    const Observation expected = look();
    Outcome found;
    const Comparison comparison = expect_same(found, expected, refilled, nullptr);
    if (comparison.same()) return void(outcome.verified = outcome.verified || found.verified);
    // A forward that wanders whatever its inputs is the business of `purity`.
    if (!same(expected, look()))
      return void(outcome.blocked = {Owner::purity, "the forward does not repeat under one seed"});
    const bool only_refilled = same(expected, outputs_of(warm.forward()));
    Finding finding =
        about(comparison.differences.front(), kinds::stale,
              phrase("stale cache: with other values {} {}, a warm instance differs from a cold one",
                     only_refilled ? "written in place to" : "in", listing(changed)),
              keyed_on_inputs);
    if (warm.trial().declared.flush) {
      warm.subject().flush_caches();
      if (same(expected, outputs_of(warm.forward()))) finding.exemption = exemptions::declared_flush;
    }
    outcome.findings.push_back(std::move(finding));
  });
  put_back();
}

void follow_validation(Outcome& outcome, Rig& warm) {
  const Trial& trial = warm.trial();
  const auto is_parameter = [&](std::size_t slot) { return warm.slots()[slot].is_weight(); };
  if (trial.declared.forward_only || trial.mode == Mode::eval ||
      std::ranges::none_of(warm.differentiable(), is_parameter))
    return;
  attempt(outcome, "after an update and a validation pass", [&] {
    observe(warm);
    displace(warm, trial.key().fork("update"), {.parameters = 0.05, .inputs = 0});
    if (trial.declared.flush) warm.subject().flush_caches();
    Pass validation = trial.pass(false);
    validation.mode = Mode::eval;
    warm.forward(validation);
    const Observation actual = observe(warm);
    Rig cold = cold_copy(warm);
    const auto look = [&] { return observe(cold); };
    const Observation expected = look();
    Outcome found;
    expect_same(found, expected, actual, nudged(cold, look),
                Complaint{kinds::stale,
                          "stale cache: after training, an update, a forward without autograd and training "
                          "again, a warm instance differs from a cold one",
                          "the pass without autograd refreshes only part of what is derived from the "
                          "weights, and marks all of it as fresh"});
    if (found.failed() && !compare(expected, look(), nudged(cold, look)).same()) {
      outcome.blocked = {Owner::purity, "the gradients do not repeat under one seed"};
    } else {
      outcome.absorb({.findings = std::move(found.findings)});
    }
  });
}

}  // namespace

Outcome check_histories(const Trial& trial, bool update) {
  Trial unflushed = trial;
  unflushed.flush = false;
  Rig warm = settled(unflushed, Twin::shipped);
  Outcome outcome;
  follow_inputs(outcome, warm);
  if (update && outcome.findings.empty() && !outcome.blocked) follow_validation(outcome, warm);
  return outcome;
}

}  // namespace gradgate
