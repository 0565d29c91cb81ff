#include <gradgate/check.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "harness/base/text.h"
#include "reports/console.h"
#include "reports/exit_code.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

std::vector<const Case*> selected_cases(const std::vector<std::string>& names) {
  std::map<std::string, const Case*> by_name;
  std::vector<const Case*> all;
  for (const Case& each : registered_cases()) {
    if (!by_name.emplace(each.name, &each).second) {
      throw std::invalid_argument("two cases are named " + in_quotes(each.name));
    }
    all.push_back(&each);
  }
  if (all.empty()) {
    throw std::invalid_argument(
        "this program has no GRADGATE_CASE. If they are in a library, the linker has dropped it as unused: "
        "compile them into the program, or use gradgate_add_tests");
  }
  if (names.empty()) return all;

  std::vector<const Case*> selected;
  for (const std::string& name : names) {
    if (!by_name.contains(name)) {
      std::string choices;
      for (const Case* each : all) choices += (choices.empty() ? "" : ", ") + in_quotes(each->name);
      throw std::invalid_argument("no case is named " + in_quotes(name) + "; the cases are " + choices);
    }
    selected.push_back(by_name.at(name));
  }
  return selected;
}

RunOptions run_options(const CheckOptions& options) {
  return {.seed = options.seed,
          .strict = options.strict,
          .resolution = options.resolution,
          .contracts = options.contracts};
}

template <class Visit>
void for_each_planned(const CheckOptions& options, const Visit& visit) {
  Runner runner;
  for (const Case* each : selected_cases(options.cases)) {
    for (const PlanEntry& entry :
         runner.plan(*each, options.engines, options.contracts, run_options(options)))
      visit(runner, *each, entry);
  }
}

}  // namespace

std::vector<CheckOptions> split(const CheckOptions& options) {
  std::vector<CheckOptions> parts;
  for_each_planned(options, [&](Runner& /*runner*/, const Case& each, const PlanEntry& entry) {
    CheckOptions& part = parts.emplace_back(options);
    part.cases = {each.name};
    part.engines = {entry.engine};
    part.contracts = {entry.contract};
  });
  return parts;
}

std::vector<Result> check(const CheckOptions& options) {
  std::vector<Result> results;
  for_each_planned(options, [&](Runner& runner, const Case& each, const PlanEntry& entry) {
    results.push_back(runner.run(each, entry.engine, entry.contract, run_options(options)));
  });
  return results;
}

bool ok(const std::vector<Result>& results) { return is_green(results); }

std::string to_string(const std::vector<Result>& results) { return format_results(results); }

}  // namespace gradgate
