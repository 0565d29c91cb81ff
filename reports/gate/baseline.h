// An earlier report, and what has changed since.
#pragma once

#include <gradgate/result.h>

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "reports/report.h"

namespace gradgate {

class Baseline {
 public:
  /// `path` is for the replay lines of results that fail only beside it.
  Baseline(Report report, std::string path);

  /// Fails an `allocation` result that takes more than 2.5 times the baseline's bytes.
  void limit_allocation(Result& result) const;
  /// Sorts a complete report's results, and finds those that it should have and lacks.
  BaselineChanges compare(const Report& report) const;

 private:
  using Key = std::tuple<std::string, std::string, std::string>;

  static Key key_of(const Result& result) { return {result.case_name, result.engine, result.contract}; }
  /// Null if this release measured the case's results.
  const EarlierRelease* release_of(const std::string& case_name) const;
  /// Such as "drift in output". Leaves out those that the baseline's release could not have given.
  std::vector<std::string> new_warnings(const Result& result, const Result* before) const;
  /// The result under the same seed, else one with the same status, else the representative; null if none.
  const Result* counterpart(const Result& result) const;
  /// Of one key's results under several seeds, a pass if there is one: what any seed verified must stay so.
  const Result& representative(const std::vector<std::size_t>& positions) const;

  Report report_;
  std::string path_;
  std::map<Key, std::vector<std::size_t>> positions_;
  /// For each case, engine and kind, the tensors that a warning or a failure named.
  std::map<Key, std::set<std::string>> complaints_;
};

}  // namespace gradgate
