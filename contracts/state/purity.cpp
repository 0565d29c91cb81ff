// Forward changes only buffers and repeats, with autograd on or off; backward accumulates.
#include <algorithm>

#include "contracts/state/state.h"
#include "contracts/support/cold_twin.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/variant.h"

namespace gradgate {
namespace {

void check_writes(Rig& rig, Outcome& outcome) {
  const Trial& trial = rig.trial();
  for (const bool autograd : {true, false}) {
    Pass pass = trial.pass(autograd);
    pass.watch_inputs = true;
    const Forward forward = rig.forward(pass);
    Outcome found;
    for (const std::size_t slot : rig.notice_written_weights()) {
      if (trial.declared.writes_parameters) break;
      found.findings.push_back(
          about(rig.slots()[slot], kinds::overwritten,
                "the forward changes this parameter, after the first call too",
                "keep state that a forward updates in a buffer" + if_meant(trial, "writes_parameters")));
    }
    for (const std::string& name : forward.overwritten) {
      const auto slot = rig.find(name);
      if (trial.declared.writes_inputs || !slot) continue;
      found.findings.push_back(
          about(rig.slots()[*slot], kinds::overwritten,
                "the forward writes to this input, so the caller's tensor changes",
                "use an operator that is not in place" + if_meant(trial, "writes_inputs")));
    }
    outcome.absorb(std::move(found));
  }
}

/// The gradients of two backward passes, added by the layer, are twice those of one.
void check_accumulation(Rig& rig, Outcome& outcome) {
  const auto differentiate = [&rig](bool accumulate) {
    rig.backward(random_upstream(rig.forward(), rig.trial().key()), {.accumulate = accumulate});
    return gradients_of(rig);
  };
  const auto doubled = [differentiate] {
    Observation gradients = differentiate(false);
    for (Reading& gradient : gradients) gradient.values = gradient.values->scaled(2);
    return gradients;
  };
  const Observation expected = doubled();
  expect_same(outcome, expected, differentiate(true), nudged(rig, doubled),
              Complaint{kinds::accumulation, "two backward passes do not add up to twice one",
                        "a backward must add to the gradient that is there, not replace it"});
}

/// A difference must show on instances that have held no other weights, so that a stale cache is not taken
/// for a second path.
void check_without_autograd(Rig& rig, Outcome& outcome) {
  const auto twin = [&] {
    Rig cold = cold_twin(rig);
    cold.adopt(rig);
    return cold;
  };
  const Observation actual = outputs_of(twin().forward(rig.trial().pass(false)));
  const Observation warm = outputs_of(rig.forward());
  if (!rig.trial().stale && expect_same(outcome, warm, actual, nullptr).same()) return;
  Rig recording = twin();
  const auto look = [&] { return outputs_of(recording.forward()); };
  const Observation expected = look();
  expect_same(
      outcome, expected, actual, nudged(recording, look),
      Complaint{kinds::autograd, "the forward differs with autograd off",
                rig.trial().how_to("inference",
                                   "the path that runs under no_grad differs from the one that trains")});
}

/// Whether a dropout is active: the outputs change when every dropout keeps all of its elements.
bool drops_out(const Rig& rig, const Observation& usual) {
  Rig other = cold_twin(rig);
  other.adopt(rig);
  try {
    other.subject().variant(variants::undropped, rig.trial().pass());
    return !same(usual, outputs_of(other.forward()));
  } catch (const Unsupported&) {
    return false;
  }
}

void check_seed(Rig& rig, const Observation& first, Outcome& outcome) {
  Pass reseeded = rig.trial().pass();
  ++reseeded.seed;
  const Comparison comparison = compare(first, outputs_of(rig.forward(reseeded)), nullptr);
  if (comparison.same()) return;
  outcome.findings.push_back(about(
      comparison.differences.front(), kinds::random_in_eval, "in eval mode the forward depends on the seed",
      "look for a dropout that is not told the mode, such as the one of a fused attention"));
  if (!drops_out(rig, first)) {
    outcome.findings.back().exemption = exemptions::not_dropout;
    outcome.findings.back().hint = "a layer that samples on purpose can declare this warning as expected";
  }
}

/// Validation data must not change the model. It leaves the rig at another point.
void check_eval_writes(Rig& rig, const Observation& first, Outcome& outcome) {
  if (std::ranges::count(rig.slots(), Role::buffer, &Slot::role) == 0) return;
  std::vector<std::pair<Slot, SnapshotPtr>> changed;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    if (rig.slots()[i].role == Role::buffer) changed.emplace_back(rig.slots()[i], rig.point(i));
  }
  const std::size_t slots = rig.slots().size();
  try {
    TemporaryMove away =
        displace(rig, rig.trial().key().fork("validation"), {.parameters = 0, .inputs = 0.3});
    rig.settle();
    if (rig.slots().size() != slots) return;
    std::erase_if(changed, [&](const auto& buffer) {
      const auto now = rig.find(buffer.first.name);
      return !now || rig.point(*now) == buffer.second;
    });
    if (changed.empty()) return;
    rig.settle();
    rig.settle();
    away.go_back();
    if (same(first, outputs_of(rig.forward()))) return;
  } catch (const LayerError&) {
    return;  // The other inputs are outside the layer's domain.
  }
  for (const auto& [buffer, before] : changed) {
    outcome.findings.push_back(
        about(buffer, kinds::updated_in_eval,
              "calls in eval mode change this buffer, and the outputs for the same input then differ",
              "validation data changes the model; update statistics only in train mode"));
  }
}

Outcome check_trial(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  Outcome outcome;
  const Observation first = outputs_of(jitter(rig, first_point(trial)));
  const auto look = [&] { return outputs_of(rig.forward()); };
  // No allowance is measured here, since a forward that wanders would measure its own excuse.
  const Complaint unrepeatable{kinds::unrepeatable, "a second forward under the same seed differs",
                               "look for state outside parameters and buffers (a counter, a cache, a hidden "
                               "state), or a random generator of the layer's own"};
  const bool repeats = expect_same(outcome, first, look(), nullptr, unrepeatable).same();
  check_writes(rig, outcome);
  if (!repeats) return outcome;

  if (trial.mode == Mode::eval) check_seed(rig, first, outcome);
  check_without_autograd(rig, outcome);
  try {
    check_accumulation(rig, outcome);
  } catch (const LayerError& error) {
    if (!trial.throws_when_warm) throw;
    if (trial.stale)
      return {.blocked = Blocked{Owner::cache, "a stale cache keeps backward from running twice"}};
    outcome.findings.push_back({.kind = kinds::accumulation,
                                .message = phrase("a second forward and backward throw: {}", error.what()),
                                .hint = trial.how_to("kept",
                                                     "the layer keeps a result of the first forward, with "
                                                     "its graph; detach it, or compute it again")});
  }
  if (trial.mode == Mode::eval) check_eval_writes(rig, first, outcome);
  return outcome;
}

}  // namespace

Outcome check_purity(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
