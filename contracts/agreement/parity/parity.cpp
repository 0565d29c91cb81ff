// What ships matches a twin in float64: the reference if there is one, and else its own code.
#include "contracts/agreement/agreement.h"
#include "contracts/agreement/parity/parts.h"
#include "contracts/support/tf32.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/errors.h"

namespace gradgate {
namespace {

/// The preflight rules out a float64 build that computes something else, which is what this contract looks
/// for.
std::optional<Rig> own_float64(Trial trial, std::string& why_not) {
  if (trial.engine == host_engine) trial.no_float64.clear();
  try {
    Rig wide = settled(trial, Twin::float64);
    wide.backward(random_upstream(wide.forward(), trial.key()));
    return wide;
  } catch (const LayerError& error) {
    why_not = error.what();
    return std::nullopt;
  }
}

Outcome check_against_oracle(const Trial& trial, Rig& shipped) {
  Rig oracle = settled(trial, Twin::oracle);
  std::string why_not;
  Outcome outcome;
  // Float64 shows a wrong formula far below the rounding of 16 bits.
  if (is_16_bit(epsilon_of(shipped)) && trial.no_float64.empty()) {
    if (std::optional<Rig> wide = own_float64(trial, why_not)) outcome = compare_with_oracle(oracle, *wide);
  }
  if (!outcome.failed()) outcome.absorb(compare_with_oracle(oracle, shipped));
  return outcome;
}

Outcome check_trial(const Trial& trial) {
  if (trial.ships_wide() && !trial.has_oracle())
    return {.vacuous = "the layer ships in float64, and has no reference"};
  Rig shipped = settled(trial, Twin::shipped);
  const bool on_host = trial.engine == host_engine;
  if (trial.declared.reference || (on_host && trial.has_oracle()))
    return check_against_oracle(trial, shipped);

  std::string why_not;
  std::optional<Rig> wide = on_host ? own_float64(trial, why_not) : settled_wide(trial, &why_not);
  if (!wide) return not_measured(Reason::unsupported, why_not);
  if (!on_host && !is_16_bit(epsilon_of(shipped))) return compare_engine(*wide, shipped);
  return wide->twin() == Twin::oracle ? compare_with_oracle(*wide, shipped)
                                      : compare_with_float64(*wide, shipped);
}

}  // namespace

Outcome check_parity(const Trials& trials) {
  return over(trials, [](const Trial& trial) {
    Outcome outcome = check_trial(trial);
    blame_tf32(outcome, trial);
    return outcome;
  });
}

}  // namespace gradgate
