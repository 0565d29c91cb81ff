// The plan (case, engine, contract) and running one entry of it.
#pragma once

#include <gradgate/result.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/case.h"

namespace gradgate {

struct RunOptions {
  std::uint64_t seed = 0;
  bool strict = false;   ///< Turn warnings into failures.
  bool flush = true;     ///< Flush caches after every write.
  bool explain = false;  ///< Keep the step ladder of tensors that pass, too.
  /// Added to those that the case declares.
  std::vector<KnownFailure> known_failures;
  Parameters parameters;
};

/// Every contract, in the order of reports.
std::vector<std::string> contract_names();
/// The contracts that run when none is named, given a framework's `extra_contracts`.
std::vector<std::string> default_contracts(const std::vector<std::string>& extra_contracts);

class Preflight;

/// Runs contracts in this process. Those of one case, engine and seed share a preflight if they are run in a
/// row, so the case must stay where it is meanwhile.
class Runner {
 public:
  /// What the case throws becomes an `error` result. Leaves `replay` empty. Throws std::invalid_argument,
  /// listing the choices, for an unknown contract.
  Result run(const Case& checked, const std::string& engine, const std::string& contract,
             const RunOptions& options);
  /// Whether memory ran out or a device was lost, after which the process is better replaced.
  bool has_broken_down() const { return broken_down_; }

 private:
  std::shared_ptr<Preflight> preflight_;
  bool broken_down_ = false;
};

struct PlanEntry {
  std::string engine;
  std::string contract;
};

/// What to run for one case; an empty list selects the default, to which a tag adds the contract of its name.
/// Throws std::invalid_argument, listing the choices,
/// for an unknown contract or an engine that is unknown or unavailable.
std::vector<PlanEntry> plan(const Case& checked, const std::vector<std::string>& engines,
                            const std::vector<std::string>& contracts);

}  // namespace gradgate
