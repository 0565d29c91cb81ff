#include "runner/runner.h"

#include "runner/preflight.h"

namespace gradgate {

Result Runner::run(const Case& checked, const std::string& engine, const std::string& contract,
                   const RunOptions& options) {
  return run_point(checked, engine, contract, options);
}

std::vector<std::string> Runner::called_for(const Case& checked, const std::string& engine,
                                            const RunOptions& options) {
  std::vector<std::string> names;
  try {
    const Trial& trial = preflight(checked, engine, options).first_trial();
    for (const Contract& contract : every_contract()) {
      if (contract.called_for != nullptr && contract.called_for(trial)) names.emplace_back(contract.name);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each default contract reports it.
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
