#include "runner/runner.h"

#include <algorithm>

#include "runner/preflight.h"
#include "runner/sweep/sweep.h"

namespace gradgate {
namespace {

RunOptions at_point(RunOptions options, const Parameters& parameters) {
  options.parameters = parameters;
  return options;
}

std::optional<std::string> refusal_of(const Case& checked, const Build& build) {
  try {
    const std::unique_ptr<Subject> subject = checked.build(build);
    subject->forward({.mode = subject->mode().value_or(Mode::train)});
    return std::nullopt;
  } catch (const Unsupported&) {  // NOLINT(bugprone-branch-clone): neither says anything of the point.
    return std::nullopt;
  } catch (const Breakdown&) {
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

Result Runner::run(const Case& checked, const std::string& engine, const std::string& contract,
                   const RunOptions& options) {
  const Grid grid(checked.sweep, options.parameters);
  if (grid.axes().empty()) return run_point(checked, engine, contract, options);
  const bool was_broken_down = broken_down_;
  return run_sweep(grid, options,
                   {.run =
                        [&](const Parameters& point) {
                          return run_point(checked, engine, contract, at_point(options, point));
                        },
                    .refusal =
                        [&](const Parameters& point) {
                          return refusal_of(checked,
                                            {.engine = engine, .seed = options.seed, .parameters = point});
                        },
                    .must_stop = [&] { return broken_down_ && !was_broken_down; }});
}

std::vector<std::string> Runner::called_for(const Case& checked, const std::string& engine,
                                            const RunOptions& options) {
  std::vector<std::string> names;
  // A case may declare something at some points only.
  const Grid grid(checked.sweep, options.parameters);
  for (const GridPoint& point : points_to_run(grid, options)) {
    try {
      const Trial& trial =
          preflight(checked, engine, at_point(options, grid.parameters(point))).first_trial();
      for (const Contract& contract : every_contract()) {
        if (contract.called_for != nullptr && contract.called_for(trial) &&
            std::ranges::count(names, contract.name) == 0)
          names.emplace_back(contract.name);
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each default contract reports it.
    }
  }
  return names;
}

std::vector<PlanEntry> Runner::plan(const Case& checked, const std::vector<std::string>& engines,
                                    const std::vector<std::string>& contracts, const RunOptions& options) {
  std::vector<PlanEntry> entries = gradgate::plan(checked, engines, contracts);
  if (!contracts.empty()) return entries;
  return gradgate::plan(checked, engines, contracts, called_for(checked, entries.front().engine, options));
}

Preflight& Runner::preflight(const Case& checked, const std::string& engine, const RunOptions& options) {
  if (!preflight_ || !preflight_->is_of(checked, engine, options)) {
    preflight_.reset();
    preflight_ = std::make_shared<Preflight>(checked, engine, options);
  }
  return *preflight_;
}

}  // namespace gradgate
