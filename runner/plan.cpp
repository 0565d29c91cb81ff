#include <algorithm>
#include <array>
#include <stdexcept>

#include "contracts/agreement/agreement.h"
#include "contracts/agreement/options.h"
#include "contracts/gradients/gradients.h"
#include "contracts/intent/intent.h"
#include "contracts/resources/resources.h"
#include "contracts/state/state.h"
#include "harness/base/phrase.h"
#include "runner/runner.h"
#include "runner/table.h"

namespace gradgate {
namespace {

constexpr std::array cut_or_nan{Owner::tape, Owner::finite};
constexpr std::array wrong_at_the_example{Owner::gradient, Owner::tape, Owner::finite, Owner::parity};

constexpr auto contracts = std::to_array<Contract>({
    {.name = "gradient", .check = check_gradient, .needs_backward = true, .follows = cut_or_nan},
    {.name = "subgradient", .check = check_subgradient, .needs_backward = true},
    {.name = "tape", .check = check_tape, .needs_backward = true},
    {.name = "finite", .check = check_finite},
    {.name = "surface", .check = check_surface, .when_stale = WhenStale::unaffected},
    {.name = "clone", .check = check_clone, .when_stale = WhenStale::is_told},
    {.name = "serialize", .check = check_serialize, .when_stale = WhenStale::is_told},
    {.name = "cache", .check = check_cache, .when_stale = WhenStale::reports_it},
    {.name = "purity", .check = check_purity, .when_stale = WhenStale::reports_it},
    {.name = "parity", .check = check_parity},
    {.name = "context", .check = check_context, .needs_backward = true},
    {.name = "residency", .check = check_residency, .when_stale = WhenStale::unaffected},
    {.name = "training", .check = check_training, .needs_backward = true},
    {.name = "allocation", .check = check_allocation, .when_stale = WhenStale::unaffected},
    {.name = "shapes", .check = check_shapes, .follows = wrong_at_the_example},
    {.name = "values", .check = check_values, .follows = wrong_at_the_example},
    {.name = "fingerprint", .check = check_fingerprint},
    {.name = "memory", .check = check_memory, .when_stale = WhenStale::unaffected, .by_default = false},
    {.name = "second_order", .check = check_second_order, .needs_backward = true, .by_default = false},
    {.name = "forward_mode",
     .check = check_forward_mode,
     .needs_backward = true,
     .by_default = false,
     .called_for = [](const Trial& trial) { return trial.traits.tangent_rule; }},
    {.name = "pipeline",
     .check = check_pipeline,
     .when_stale = WhenStale::is_told,
     .by_default = false,
     .called_for =
         [](const Trial& trial) { return trial.traits.custom_operator || trial.traits.batching_rule; }},
    {.name = "options",
     .check = check_options,
     .when_stale = WhenStale::unaffected,
     .by_default = false,
     .called_for = declares_options},
    {.name = "batch", .check = check_batch, .by_default = false, .called_for = declares_batch},
    {.name = "causality", .check = check_causality, .by_default = false, .called_for = declares_causality},
    {.name = "padding", .check = check_padding, .by_default = false, .called_for = declares_padding},
    {.name = "incremental",
     .check = check_incremental,
     .by_default = false,
     .called_for = declares_incremental},
    {.name = "sharded", .check = check_sharded, .by_default = false, .called_for = declares_sharded},
});

std::invalid_argument unknown(std::string_view noun, const std::string& given,
                              const std::vector<std::string>& choices) {
  std::string text;
  for (const std::string& choice : choices) text += (text.empty() ? "" : ", ") + choice;
  return std::invalid_argument(phrase("unknown {} \"{}\"; the choices are {}", noun, given, text));
}

void require_available(const Framework& framework, const std::string& engine) {
  if (std::ranges::count(framework.engines, engine) == 0) throw unknown("engine", engine, framework.engines);
  const std::string why = framework.describe ? framework.describe(engine).unavailable : "";
  if (!why.empty()) throw std::invalid_argument(phrase("the engine \"{}\" is unavailable: {}", engine, why));
}

}  // namespace

std::span<const Contract> every_contract() { return contracts; }

const Contract& contract_named(const std::string& name) {
  const auto found = std::ranges::find(contracts, name, &Contract::name);
  if (found == contracts.end()) throw unknown("contract", name, contract_names());
  return *found;
}

std::vector<std::string> contract_names() {
  std::vector<std::string> names(contracts.size());
  std::ranges::transform(contracts, names.begin(), &Contract::name);
  return names;
}

std::vector<std::string> default_contracts(const std::vector<std::string>& extra_contracts) {
  std::vector<std::string> names;
  for (const Contract& contract : contracts) {
    if (contract.by_default || std::ranges::count(extra_contracts, contract.name) > 0) {
      names.emplace_back(contract.name);
    }
  }
  return names;
}

std::vector<PlanEntry> plan(const Case& checked, const std::vector<std::string>& engines,
                            const std::vector<std::string>& contracts,
                            const std::vector<std::string>& called_for) {
  const Framework& framework = *checked.framework;
  std::vector<std::string> extra = framework.extra_contracts;
  extra.insert(extra.end(), called_for.begin(), called_for.end());
  extra.insert(extra.end(), checked.tags.begin(), checked.tags.end());
  std::vector<std::string> defaults = default_contracts(extra);
  if (std::ranges::count(called_for, no_other_contracts) > 0)
    std::erase_if(defaults,
                  [&](const std::string& name) { return std::ranges::count(called_for, name) == 0; });
  std::vector<PlanEntry> entries;
  const std::vector usual(framework.engines.begin(), framework.engines.begin() + framework.default_engines);
  for (const std::string& engine : engines.empty() ? usual : engines) {
    require_available(framework, engine);
    for (const std::string& name : contracts.empty() ? defaults : contracts) {
      entries.push_back({engine, std::string(contract_named(name).name)});
    }
  }
  return entries;
}

}  // namespace gradgate
