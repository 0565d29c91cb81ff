// The cases of the targets, as the command knows them without loading any.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/plan/target.h"
#include "cli/pool/pool.h"
#include "harness/subject/case.h"
#include "reports/report.h"

namespace gradgate {

struct RemoteCase {
  /// Has no factory. Its framework describes engines by asking a worker, so the pool must outlive it.
  Case stand_in;
  Target target;
  /// The cases of this name in other plugins, which bring other engines.
  std::vector<RemoteCase> namesakes;

  /// Its own, then those of its namesakes.
  std::vector<std::string> engines() const;
  /// This case, or the namesake that has the engine.
  const RemoteCase& on(const std::string& engine) const;
  const std::string& name() const { return stand_in.name; }
  CaseRecord record() const { return {stand_in.name, target.name.file, stand_in.tags}; }
};

/// Every case, by name. Throws, naming the file and the cause, for a target that cannot be loaded or has no
/// cases, and for a name that is used twice on one engine.
std::vector<RemoteCase> list_cases(const std::vector<Target>& targets, Pool& pool);

/// Gradgate's own version, and those that the cases' frameworks state.
std::map<std::string, std::string> versions_of(const std::vector<RemoteCase>& cases);

}  // namespace gradgate
