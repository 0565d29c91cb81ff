// The plan (case, engine, contract) and running one entry of it.
#pragma once

#include <gradgate/result.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/search/point.h"
#include "harness/subject/case.h"

namespace gradgate {

struct RunOptions {
  std::uint64_t seed = 0;
  bool strict = false;   ///< Turn every warning into a failure.
  bool flush = true;     ///< Flush caches after every write.
  bool explain = false;  ///< Keep the step ladder of tensors that pass, too.
  /// Added to those that the case declares.
  std::vector<KnownFailure> known_failures;
  Parameters parameters;
  std::optional<double> resolution;      ///< A coarser pass is inconclusive.
  std::optional<std::uint64_t> samples;  ///< How many points of a sweep to run.
  /// The contracts that were named for this run. Empty means the default ones.
  std::vector<std::string> contracts;
  std::int64_t effort = 1;      ///< Multiplies the budget of every search.
  std::vector<LostPoint> lost;  ///< Where earlier workers were lost over this result.
};

/// Every contract, in the order of reports.
std::vector<std::string> contract_names();
/// The contracts that run when none is named, given a framework's `extra_contracts`.
std::vector<std::string> default_contracts(const std::vector<std::string>& extra_contracts);

struct PlanEntry {
  std::string engine;
  std::string contract;
};

class Preflight;

/// What has given out in this process, after which it is better replaced.
enum class Breakage { none, memory, device };

/// Runs contracts in this process. Those of one case, engine and seed share a preflight if they are run in a
/// row, so the case must stay where it is meanwhile.
class Runner {
 public:
  /// What the case throws becomes an `error` result. Leaves `replay` empty. Throws std::invalid_argument,
  /// listing the choices, for an unknown contract.
  Result run(const Case& checked, const std::string& engine, const std::string& contract,
             const RunOptions& options);
  /// The contracts beyond the default ones that the case has declared or written something for. It is built
  /// to find out; one that cannot be calls for none.
  std::vector<std::string> called_for(const Case& checked, const std::string& engine,
                                      const RunOptions& options);
  /// As the function `plan`, with those that the case calls for.
  std::vector<PlanEntry> plan(const Case& checked, const std::vector<std::string>& engines,
                              const std::vector<std::string>& contracts, const RunOptions& options);
  Breakage breakage() const { return breakage_; }

 private:
  /// One contract at one point of the case's parameters.
  void run_point(Result& result, const Case& checked, const RunOptions& options, bool is_default);
  Preflight& preflight(const Case& checked, const std::string& engine, const RunOptions& options);

  std::shared_ptr<Preflight> preflight_;
  Breakage breakage_ = Breakage::none;
};

/// What to run for one case; an empty list selects the default, to which a tag adds the contract of its name.
/// Throws std::invalid_argument, listing the choices,
/// for an unknown contract or an engine that is unknown or unavailable.
std::vector<PlanEntry> plan(const Case& checked, const std::vector<std::string>& engines,
                            const std::vector<std::string>& contracts,
                            const std::vector<std::string>& called_for = {});

}  // namespace gradgate
