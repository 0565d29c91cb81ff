#include "runner/runner.h"

#include <algorithm>
#include <chrono>

#include "contracts/trajectory/trajectory.h"
#include "harness/search/search.h"
#include "runner/preflight.h"
#include "runner/sweep/options.h"
#include "runner/sweep/sweep.h"
#include "runner/verdict.h"

namespace gradgate {
namespace {

RunOptions at_point(RunOptions options, const Parameters& parameters) {
  options.parameters = parameters;
  return options;
}

/// Without the choices of a search, which the case knows nothing of.
RunOptions for_case(RunOptions options) {
  std::erase_if(options.parameters, [](const auto& choice) {
    return is_search_choice(choice.first) && !choice.first.starts_with(option_prefix);
  });
  return options;
}

}  // namespace

Result Runner::run(const Case& checked, const std::string& engine, const std::string& contract,
                   const RunOptions& options) {
  contract_named(contract);
  const auto start = std::chrono::steady_clock::now();
  leave_point();
  breakage_ = Breakage::none;
  Result result{.case_name = checked.name,
                .engine = engine,
                .contract = contract,
                .seed = options.seed,
                .parameters = options.parameters};
  try {
    const Grid grid(checked.sweep, options.parameters);
    // Trying again would only wait as long, or take as much.
    if (!options.lost.empty() && options.lost.back().exhausted) {
      conclude_loss(result, options.lost.back());
    } else if (grid.axes().empty()) {
      run_point(result, checked, options, /*is_default=*/true);
    } else {
      result = run_sweep(grid, options, result, [&](Result& at) {
        run_point(at, checked, at_point(options, at.parameters),
                  at.parameters == grid.parameters(grid.defaults()));
      });
    }
    // The contract `options` builds the layer with each value itself.
    if (preflight_ && contract != "options") {
      const std::vector<detail::Option> declared = preflight_->declared().options;
      run_with_options(
          result, checked, declared, options.parameters, grid.parameters(grid.defaults()),
          [&](Result& at) { run_point(at, checked, at_point(options, at.parameters), /*is_default=*/true); });
    }
  } catch (const DeviceLost& error) {
    breakage_ = Breakage::device;
    conclude_loss(result, {present_activity(), error.what()});
  } catch (const Breakdown& error) {
    breakage_ = Breakage::memory;
    conclude_loss(result, {present_activity(), error.what(), /*exhausted=*/true});
  }
  if (breakage_ != Breakage::none) preflight_.reset();
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

void Runner::run_point(Result& result, const Case& checked, const RunOptions& options, bool is_default) {
  Outcome unbuilt;
  try {
    return reach_verdict(result, preflight(checked, result.engine, options), options);
  } catch (const LayerError& error) {
    enter_throw(unbuilt, {error, is_default ? Chooser::user : Chooser::variation});
  } catch (const Breakdown&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory");
  } catch (const std::exception& error) {
    unbuilt.error = error.what();
  }
  // It may have been cut short.
  preflight_.reset();
  conclude(result, std::move(unbuilt));
}

std::vector<std::string> Runner::called_for(const Case& checked, const std::string& engine,
                                            const RunOptions& options) {
  std::vector<std::string> names;
  // A case may declare something at some points only.
  const Grid grid(checked.sweep, options.parameters);
  for (const GridPoint& point : points_to_run(grid, options)) {
    try {
      const Preflight& facts = preflight(checked, engine, at_point(options, grid.parameters(point)));
      if (facts.trainer() != nullptr) {
        names = trajectory_contracts(*facts.trainer());
        names.emplace_back(no_other_contracts);
        return names;
      }
      const Trials& trials = facts.trials();
      for (const Contract& contract : every_contract()) {
        if (contract.called_for != nullptr && std::ranges::any_of(trials, contract.called_for) &&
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
  const RunOptions own = for_case(options);
  if (!preflight_ || !preflight_->is_of(checked, engine, own)) {
    preflight_.reset();
    preflight_ = std::make_shared<Preflight>(checked, engine, own);
  }
  return *preflight_;
}

}  // namespace gradgate
