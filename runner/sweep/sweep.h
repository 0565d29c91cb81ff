// One contract over the points of a sweep, as one result.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runner/runner.h"
#include "runner/sweep/sample.h"

namespace gradgate {

/// The same for every contract and engine.
std::vector<GridPoint> points_to_run(const Grid& grid, const RunOptions& options);

struct PointRunner {
  std::function<Result(const Parameters&)> run;
  /// What the case function or the forward throws there, if either does.
  std::function<std::optional<std::string>(const Parameters&)> refusal;
  std::function<bool()> must_stop;
};

/// The result is that of the gravest point, shrunk if it fails, with the warnings of the others.
Result run_sweep(const Grid& grid, const RunOptions& options, const PointRunner& runner);

}  // namespace gradgate
