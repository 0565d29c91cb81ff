// Ways to take the same steps: the reference, the host, other implementations, and maximising.
#include <algorithm>
#include <memory>
#include <utility>

#include "contracts/trajectory/checks.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

struct FurtherRun {
  std::string situation;
  std::function<void(Script&)> change;
  bool listed_by_context = false;  ///< As not measured, if the optimiser does not take it.
};

FurtherRun with_shape(const Shape& shape, bool listed_by_context = false) {
  const auto change = [shape](Script& script) {
    script.weights().back() = script.weight(script.weights().size() - 1, shape);
    script.steps = late_step;
  };
  return {"with a parameter of shape " + to_string(shape), change, listed_by_context};
}

/// Each shows a term that ordinary gradients hide: an epsilon, a clip, a decay, a late correction.
std::vector<FurtherRun> further_runs(const Script& expected, const Script& actual) {
  std::vector<FurtherRun> runs{
      {"with gradients of 1e-6", [](Script& script) { script.scale *= 1e-6; }},
      {"with large gradients", [](Script& script) { script.scale *= 16; }},
      {"with zero gradients", [](Script& script) { script.zero_gradients = {late_step, script.steps}; }},
      {"with a late first gradient",
       [](Script& script) { script.first_gradient[script.weights().back().name] = late_step; }},
      {"in a warm-up", [](Script& script) { script.warm_up = true; }},
      {"in a long run", [](Script& script) { script.steps = 48; }}};
  if (actual.trainer->is_kernel()) {
    for (const Shape& shape : awkward_shapes) runs.push_back(with_shape(shape));
    return runs;
  }
  runs.push_back(with_shape({33, 67}));
  runs.push_back(with_shape({5, 3, 3, 3}, /*listed_by_context=*/true));
  // A reference may be too plain to read the settings of a group.
  if (expected.setup.reference) return runs;
  const auto split = [](Script& script) {
    const Weight last = script.weights().back();
    script.weights().pop_back();
    script.setup.groups.push_back({{last}, {{"lr", {0.003}}}});
  };
  runs.push_back({"with two groups", split, /*listed_by_context=*/true});
  return runs;
}

void expect_same_steps(Outcome& outcome, const Trial& trial, const Script& expected, const Script& actual,
                       const Complaint& complaint) {
  std::optional<Baseline> baseline;
  if (!attempt(outcome, complaint.lead, [&] { baseline.emplace(expected, trial, /*with_state=*/true); }))
    return;
  bool same = false;
  try_situation(outcome, complaint.lead, [&] {
    same = baseline->expect(outcome, play(actual, trial, /*with_state=*/true), complaint);
  });
  if (!same) return;
  for (const FurtherRun& run : further_runs(expected, actual)) {
    Script one = expected;
    Script other = actual;
    run.change(one);
    run.change(other);
    // The resolution is that of the ordinary run, and a throw here is for `finite` or `context` to report.
    Outcome further;
    const Complaint here{complaint.kind, complaint.lead + ", " + run.situation, complaint.hint};
    attempt(run.listed_by_context ? further : outcome, here.lead,
            [&] { Baseline(one, trial).expect(further, play(other, trial), here); });
    if (further.failed()) return outcome.absorb({.findings = std::move(further.findings)});
  }
}

void compare_implementations(Outcome& outcome, const UsualRun& usual) {
  Script plain = usual.script();
  std::vector<std::string> switches;
  for (const char* name : {"foreach", "fused"}) {
    if (!plain.trainer->takes(name)) continue;
    switches.emplace_back(name);
    plain.setup.options[name] = "False";
  }
  if (switches.empty()) return;
  if (usual.is_random())
    return outcome.skip(Reason::random, "the other implementations", "the steps depend on the seed");
  for (const std::string& name : switches) {
    Script fast = plain;
    fast.setup.options[name] = "True";
    expect_same_steps(outcome, usual.trial, plain, fast,
                      {kinds::mismatch, phrase("{0}=True against {0}=False", name),
                       "the two implementations do not compute the same update"});
  }
}

void compare_maximizing(Outcome& outcome, UsualRun& usual) {
  Script mirrored = usual.script();
  if (!mirrored.trainer->takes("maximize")) return;
  mirrored.setup.options["maximize"] = mirrored.scale > 0 ? "True" : "False";
  mirrored.scale = -mirrored.scale;
  const std::string situation = "with `maximize` switched and the gradients negated";
  try_situation(outcome, situation, [&] {
    usual.baseline.expect(
        outcome, play(mirrored, usual.trial),
        {kinds::sign, situation, "negate the gradient first, and leave the weight decay as it is"});
  });
}

}  // namespace

Outcome check_optimizer_parity(UsualRun& usual) {
  const Trial& trial = usual.trial;
  Outcome outcome{.vacuous = "there is no reference, other implementation or other engine to compare with"};
  std::unique_ptr<Subject> on_host;
  Script host = usual.script();
  const auto& framework = trial.checked->framework;
  if (trial.engine != host_engine && framework && std::ranges::count(framework->engines, host_engine) > 0) {
    attempt(outcome, "the comparison with the host", [&] { on_host = trial.build(Twin::host); });
    if (on_host) host.trainer = &dynamic_cast<Trainer&>(*on_host);
  }
  if (trial.has_oracle()) {
    Script reference = host;
    reference.setup.reference = true;
    try {
      play(reference, trial);
    } catch (const LayerError& error) {
      enter_throw(outcome, {error, Chooser::user, "in the reference"});
      return outcome;
    }
    expect_same_steps(outcome, trial, reference, usual.script(),
                      {kinds::mismatch, "against the reference", ""});
  }
  if (on_host && !outcome.failed()) {
    if (usual.is_random()) {
      outcome.skip(Reason::random, "the comparison with the host", "the steps depend on the seed");
    } else {
      expect_same_steps(
          outcome, trial, host, usual.script(),
          {kinds::mismatch, "against the host", "a kernel of this engine computes something else"});
    }
  }
  compare_implementations(outcome, usual);
  compare_maximizing(outcome, usual);
  return outcome;
}

}  // namespace gradgate
