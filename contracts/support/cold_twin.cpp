#include "contracts/support/cold_twin.h"

namespace gradgate {

Rig cold_twin(const Rig& warm) {
  Trial trial = warm.trial();
  trial.flush = true;
  Rig cold(trial, Twin::shipped);
  if (warm.initialises_itself()) cold.settle();
  return cold;
}

}  // namespace gradgate
