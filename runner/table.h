// The table of contracts.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "contracts/support/contract.h"

namespace gradgate {

/// How a contract meets a layer whose warm instances differ from cold ones.
enum class WhenStale {
  unaffected,  ///< It need not know, unless the layer throws.
  is_told,     ///< It runs on warm instances, and may name the cause.
  goes_cold,   ///< It measures slopes, on a new instance for each forward, so that only `cache` fails.
  reports_it,  ///< The fault is its own to find.
};

struct Contract {
  std::string_view name;
  Outcome (*check)(const Trials&);
  WhenStale when_stale = WhenStale::goes_cold;
  bool needs_backward = false;  ///< It does not apply to a case that is forward only.
  /// Where it is blocked, these are asked beside the owner that it names, since one fault may hide another.
  std::span<const Owner> follows;
  bool by_default = true;
  /// For one that is not run by default: whether this case has declared or written what it tests.
  bool (*called_for)(const Trial&) = nullptr;
};

/// Among the contracts that a case calls for, this says that they replace the default ones.
inline constexpr std::string_view no_other_contracts = "and no others";

std::span<const Contract> every_contract();

/// Throws std::invalid_argument, listing the choices, for an unknown name.
const Contract& contract_named(const std::string& name);

}  // namespace gradgate
