// Taking the present results of some cases into a baseline that is fit to commit.
#pragma once

#include <string>
#include <vector>

#include "reports/report.h"

namespace gradgate {

struct Acceptance {
  Report baseline;  ///< It holds only what the gate compares: no times, paths, messages or output.
  std::vector<std::string> added;  ///< Cases.
  std::vector<std::string> updated;
  std::vector<std::string> removed;
};

/// `run` has been compared with `earlier`. For the cases that match a glob, its results take the place of the
/// earlier ones, and those that it misses go. Results outside its selection stay. Throws if a glob matches no
/// case.
Acceptance accept(const Report& run, Report earlier, const std::vector<std::string>& globs,
                  const std::vector<std::string>& contracts);

}  // namespace gradgate
