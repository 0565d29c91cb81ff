// The plan of a whole run: every case, on its engines, under its contracts and seeds.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cli/options/settings.h"
#include "cli/plan/inventory.h"
#include "reports/report.h"

namespace gradgate {

struct PlannedCase {
  const RemoteCase* remote;
  std::vector<KnownFailure> known_failures;  ///< From the configuration.
  std::vector<Result> blanks;                ///< In order, with only case, engine, contract and seed.
  /// How a plain forward and backward lost the worker, by engine and seed. Every contract would do the same.
  std::map<std::pair<std::string, std::uint64_t>, std::string> aborts;
};

struct Schedule {
  std::vector<PlannedCase> cases;  ///< Those of this shard.
  std::vector<EngineRecord> engines;
  std::string digest;  ///< Of the plan before sharding.
};

/// Throws, with the choices, if an engine is unknown or unavailable or there is nothing to run.
Schedule make_schedule(const std::vector<RemoteCase>& cases, const Settings& settings, Pool& pool);

/// For one result of a planned case.
RunOptions run_options(const PlannedCase& planned, const Result& blank, const Settings& settings);

}  // namespace gradgate
