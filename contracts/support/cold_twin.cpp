#include "contracts/support/cold_twin.h"

#include "harness/state/jitter.h"

namespace gradgate {

Rig cold_twin(const Rig& warm) {
  Trial trial = warm.trial();
  trial.flush = true;
  Rig cold(trial, Twin::shipped);
  if (warm.initialises_itself()) cold.settle();
  return cold;
}

bool is_stale(const Trial& trial) {
  for (const bool autograd : {true, false}) {
    const Pass pass = trial.pass(autograd);
    Rig warm(trial, Twin::shipped);
    warm.settle(pass);
    displace(warm, trial.key().fork("staleness"), {.frozen = true});
    const Observation seen = outputs_of(warm.forward(pass));
    Rig cold = cold_twin(warm);
    cold.adopt(warm);
    if (!compare(outputs_of(cold.forward(pass)), seen, nullptr).differences.empty()) return true;
  }
  return false;
}

std::optional<std::string> second_backward_error(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  observe(rig);
  try {
    observe(rig);
    return std::nullopt;
  } catch (const LayerError& error) {
    return error.what();
  }
}

}  // namespace gradgate
