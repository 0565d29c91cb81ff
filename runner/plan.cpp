#include <algorithm>
#include <array>
#include <stdexcept>

#include "contracts/agreement/agreement.h"
#include "contracts/gradients/gradients.h"
#include "contracts/intent/intent.h"
#include "contracts/resources/resources.h"
#include "contracts/state/state.h"
#include "harness/base/phrase.h"
#include "runner/runner.h"
#include "runner/table.h"

namespace gradgate {
namespace {

constexpr std::array contracts{
    Contract{"gradient", check_gradient},
    Contract{"subgradient", check_subgradient},
    Contract{"tape", check_tape},
    Contract{"finite", check_finite},
    Contract{"surface", check_surface, WhenStale::unaffected},
    Contract{"clone", check_clone, WhenStale::is_told},
    Contract{"serialize", check_serialize, WhenStale::is_told},
    Contract{"cache", check_cache, WhenStale::reports_it},
    Contract{"purity", check_purity, WhenStale::reports_it},
    Contract{"parity", check_parity},
    Contract{"context", check_context},
    Contract{"residency", check_residency, WhenStale::unaffected},
    Contract{"training", check_training},
    Contract{"allocation", check_allocation, WhenStale::unaffected},
    Contract{"shapes", check_shapes},
    Contract{"memory", check_memory, WhenStale::unaffected, false},
    Contract{"second_order", check_second_order, WhenStale::goes_cold, false},
    Contract{"forward_mode", check_forward_mode, WhenStale::goes_cold, false,
             [](const Trial& trial) { return trial.traits.tangent_rule; }},
    Contract{"pipeline", check_pipeline, WhenStale::is_told, false,
             [](const Trial& trial) { return trial.traits.custom_operator || trial.traits.batching_rule; }},
    Contract{"batch", check_batch, WhenStale::goes_cold, false, declares_batch},
    Contract{"causality", check_causality, WhenStale::goes_cold, false, declares_causality},
    Contract{"padding", check_padding, WhenStale::goes_cold, false, declares_padding},
    Contract{"incremental", check_incremental, WhenStale::goes_cold, false, declares_incremental},
    Contract{"sharded", check_sharded, WhenStale::goes_cold, false, declares_sharded},
};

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
  std::vector<PlanEntry> entries;
  const std::vector usual(framework.engines.begin(), framework.engines.begin() + framework.default_engines);
  for (const std::string& engine : engines.empty() ? usual : engines) {
    require_available(framework, engine);
    for (const std::string& name : contracts.empty() ? default_contracts(extra) : contracts) {
      entries.push_back({engine, std::string(contract_named(name).name)});
    }
  }
  return entries;
}

}  // namespace gradgate
