// Whether a run was asked for a result that its baseline has.
#pragma once

#include <gradgate/result.h>

#include <map>
#include <set>
#include <string>

#include "reports/report.h"

namespace gradgate {

/// In doubt a result is covered, so that the gate fails rather than passes by omission.
class BaselineReach {
 public:
  /// Both must outlive it.
  BaselineReach(const Report& run, const Report& baseline);

  bool covers(const Result& earlier) const;

 private:
  struct Ran {
    std::set<std::string> engines;
    std::set<std::string> contracts;
  };

  bool covers_target(const CaseRecord& earlier) const;

  const Report& run_;
  const Report& baseline_;
  std::map<std::string, const CaseRecord*> earlier_cases_;
  std::map<std::string, Ran> ran_;
  std::set<std::string> whole_files_;  ///< Names, without their folders, of the targets that ran in full.
  std::set<std::string> named_cases_;  ///< Those asked for as file.py:function.
};

}  // namespace gradgate
