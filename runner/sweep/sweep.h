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

/// Fills in a result that has its names and parameters.
using PointRunner = std::function<void(Result&)>;

/// The result is that of the gravest point, shrunk if it fails, with the warnings of the others. `blank` has
/// its names.
Result run_sweep(const Grid& grid, const RunOptions& options, const Result& blank, const PointRunner& run);

}  // namespace gradgate
