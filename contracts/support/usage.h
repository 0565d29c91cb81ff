// What a layer uses once it is warm.
#pragma once

#include "harness/compare/observation.h"

namespace gradgate {

inline constexpr const char* cannot_meter =
    "this kind of case does not count what it allocates and transfers";

/// Meters a forward and backward after others, so that lazy parts and caches are not counted.
inline std::optional<Usage> steady_usage(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  Metering* metering = rig.subject().metering();
  if (metering == nullptr) return std::nullopt;
  const std::vector<Values> upstream = random_upstream(rig.forward(), trial.key());
  rig.backward(upstream);
  if (trial.declared.flush) rig.subject().flush_caches();
  metering->meter(trial.pass(), upstream);
  if (trial.declared.flush) rig.subject().flush_caches();
  *trial.evaluations += 2;
  return metering->meter(trial.pass(), upstream);
}

}  // namespace gradgate
