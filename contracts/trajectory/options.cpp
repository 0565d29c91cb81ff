// Whether an option of an optimiser does anything.
#include <algorithm>
#include <cmath>

#include "contracts/trajectory/checks.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

/// The runs in which an option may show, the cheapest first.
std::vector<Script> runs_for(const Script& usual) {
  std::vector<Script> runs(9, usual);
  runs[1].scale *= 1e-8;
  runs[2].scale *= 1e4;
  runs[3].weights().back() = usual.weight(usual.weights().size() - 1, {4, 3, 2, 2});
  runs[4].warm_up = true;
  runs[5].weights().back() = usual.weight(usual.weights().size() - 1, {128, 160});
  runs[6].zero_gradients = {late_step, usual.steps};
  runs[7].steps = 256;
  for (Weight& weight : runs[8].weights()) {
    weight.dtype = Dtype::bfloat16;
    round_to(weight.dtype, weight.values);
  }
  return runs;
}

/// Whether two runs differ by more than another order of the same arithmetic explains. A smaller difference
/// is looked at again in float64.
bool differ(Script one, Script other, const Trial& trial) {
  Baseline baseline(one, trial);
  const Trajectory narrow = play(other, trial);
  if (identical(baseline.trajectory(), narrow)) return false;
  // How the steps round is all that an option for narrow weights changes.
  if (one.weights().front().dtype == Dtype::bfloat16 || baseline.compare(narrow).difference) return true;
  for (Script* script : {&one, &other}) {
    for (Weight& weight : script->weights()) weight.dtype = Dtype::float64;
  }
  try {
    const State first = play(one, trial).weights.at(one.steps);
    const State second = play(other, trial).weights.at(one.steps);
    const auto near = [](double a, double b) {
      return std::abs(a - b) <= 1e-12 * std::max(1.0, std::abs(a));
    };
    return !std::ranges::equal(first, second, [&](const StateEntry& a, const StateEntry& b) {
      return std::ranges::equal(a.values, b.values, near);
    });
  } catch (const LayerError&) {
    return true;  // It has no float64, and the bits did differ.
  }
}

}  // namespace

Outcome check_option_acts(const UsualRun& usual, const detail::Option& option) {
  // These choose among implementations of the same steps.
  for (const char* name : {"foreach", "fused", "capturable", "differentiable"}) {
    if (option.name == name) return {};
  }
  Outcome outcome;
  Outcome ignored;
  bool ran = false;
  for (const Script& run : runs_for(usual.script())) {
    // A single value is held against the case's own.
    Script first = run;
    if (option.values.size() > 1) first.setup.options[option.name] = option.values.front();
    for (std::size_t i = option.values.size() > 1 ? 1 : 0; i < option.values.size(); ++i) {
      Script other = run;
      other.setup.options[option.name] = option.values[i];
      bool acts = false;
      ran = attempt(ran ? ignored : outcome, "the effect of " + option.name,
                    [&] { acts = differ(first, other, usual.trial); }) ||
            ran;
      if (acts) return {.verified = true};
    }
  }
  if (!ran) return outcome;
  Finding finding{.tensor = option.name,
                  .kind = kinds::inert,
                  .message = phrase("the steps are the same with {}{}", listed(option.values),
                                    option.values.size() > 1 ? "" : " as with the case's own value"),
                  .hint = "the option is never read, or what it computes is never used"};
  if (usual.trial.declared.guess_options) finding.exemption = exemptions::guessed_switch;
  return {.findings = {finding}, .verified = true};
}

}  // namespace gradgate
