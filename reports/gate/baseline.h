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

/// Whether it fails only because it differs from the baseline, and may therefore be meant.
bool is_only_a_change(const Result& result);

class Baseline {
 public:
  /// `path` is for the replay lines of results that fail only beside it.
  Baseline(Report report, std::string path);

  /// Judges what only a baseline can: a fingerprint, and an `allocation` past 2.5 times the baseline's bytes.
  void review(Result& result, const Report& run) const;
  /// Takes such a judgement back.
  static void forget_review(Result& result);
  /// Sorts a complete report's results, and finds those that it should have and lacks.
  BaselineChanges compare(const Report& report) const;

 private:
  using Key = std::tuple<std::string, std::string, std::string>;

  static Key key_of(const Result& result) { return {result.case_name, result.engine, result.contract}; }
  /// Names the engine and the versions that differ, as the end of a hint.
  std::string other_circumstances(const Result& result, const Result& before, const Report& run) const;
  /// Null if this release measured the case's results.
  const EarlierRelease* release_of(const std::string& case_name) const;
  /// Such as "drift in output". Leaves out those that the baseline's release could not have given.
  std::vector<std::string> new_warnings(const Result& result, const Result* before) const;
  /// The result under the same seed, else one with the same status, else the representative. A fingerprint
  /// may be another engine's. Null if there is none.
  const Result* counterpart(const Result& result) const;
  /// Of one key's results under several seeds, a pass if there is one: what any seed verified must stay so.
  const Result& representative(const std::vector<std::size_t>& positions) const;

  Report report_;
  std::string path_;
  std::map<Key, std::vector<std::size_t>> positions_;
  std::map<std::string, std::size_t> fingerprints_;  ///< The position of each case's first.
  /// For each case, engine and kind, the tensors that a warning or a failure named.
  std::map<Key, std::set<std::string>> complaints_;
};

}  // namespace gradgate
