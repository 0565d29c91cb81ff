// The table of contracts.
#pragma once

#include <string>
#include <string_view>

#include "contracts/support/contract.h"

namespace gradgate {

/// What the runner does when a contract complains and the layer turns out to have a stale cache.
enum class WhenStale {
  ignore,
  go_cold,     ///< Run it again on cold subjects, so that only `cache` fails.
  name_cause,  ///< The failure stands, and says what is likely behind it.
};

struct Contract {
  std::string_view name;
  Outcome (*check)(const Trials&);
  WhenStale when_stale = WhenStale::go_cold;
  bool by_default = true;
};

/// Throws std::invalid_argument, listing the choices, for an unknown name.
const Contract& contract_named(const std::string& name);

}  // namespace gradgate
