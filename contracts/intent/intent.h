// The contracts that hold a layer to what its author declared, and whether a case has.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_batch(const Trials& trials);
Outcome check_causality(const Trials& trials);
Outcome check_padding(const Trials& trials);
Outcome check_incremental(const Trials& trials);
Outcome check_sharded(const Trials& trials);

bool declares_batch(const Trial& trial);
inline bool declares_causality(const Trial& trial) { return trial.declared.causal; }
inline bool declares_padding(const Trial& trial) {
  return !trial.declared.padding.empty() || !trial.declared.segments.empty();
}
inline bool declares_incremental(const Trial& trial) { return trial.declared.incremental; }
inline bool declares_sharded(const Trial& trial) { return trial.declared.sharded; }

}  // namespace gradgate
