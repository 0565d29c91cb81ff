#include "adapters/c/cases.h"

#include <dlfcn.h>
#include <gradgate/c.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "adapters/c/builder.h"
#include "adapters/c/engines.h"
#include "adapters/c/optimizer.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

// The sizes in version 1. Later fields are read only where a plugin's own sizes cover them.
constexpr std::size_t least_plugin_size = offsetof(GradgatePlugin, engine) + sizeof(void*);
constexpr std::size_t least_case_size = offsetof(GradgateCase, known_failures) + sizeof(void*);
constexpr std::uint64_t known_flags = GRADGATE_HAS_MODES | GRADGATE_HONOURS_STRIDES | GRADGATE_WRITES_INPUTS |
                                      GRADGATE_WRITES_PARAMETERS | GRADGATE_WRITES_UPSTREAM |
                                      GRADGATE_ANY_SHAPE | GRADGATE_ADDS_TO_INPUT_GRADIENTS |
                                      GRADGATE_SKIPS_MISSING_GRADIENTS;

/// With zeros for the fields that the plugin was built without.
GradgatePlugin checked_copy(const GradgatePlugin& plugin) {
  if (plugin.version == 0 || plugin.version > GRADGATE_C_VERSION) {
    throw std::invalid_argument(
        phrase("it declares version {} of the C interface, and this gradgate reads version {}; build it "
               "against this gradgate's <gradgate/c.h>, with version set to GRADGATE_C_VERSION",
               plugin.version, GRADGATE_C_VERSION));
  }
  if (plugin.struct_size < least_plugin_size || plugin.case_size < least_case_size) {
    throw std::invalid_argument(
        "struct_size or case_size is too small; set them to sizeof(GradgatePlugin) and sizeof(GradgateCase)");
  }
  GradgatePlugin copy{};
  std::memcpy(&copy, &plugin, std::min(plugin.struct_size, sizeof copy));
  if (copy.error != nullptr) throw std::invalid_argument(copy.error);
  if (copy.cases == nullptr || copy.case_count == 0) throw std::invalid_argument("it lists no cases");
  return copy;
}

void check(const GradgateCase& listed, std::size_t index) {
  if (listed.name == nullptr || *listed.name == '\0') {
    throw std::invalid_argument(phrase("cases[{}] has no name", index));
  }
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) throw std::invalid_argument(phrase("case \"{}\": {}", listed.name, otherwise));
  };
  if (listed.update != nullptr) {
    const std::string misfit = c::why_no_optimizer(listed);
    require(misfit.empty(), misfit);
  } else {
    require(listed.state == nullptr && listed.learning_rate == 0,
            "it has the state or learning_rate of an optimiser, but update is NULL");
    require(listed.create != nullptr, "the required callback create is NULL");
    require(listed.destroy != nullptr, "the required callback destroy is NULL");
    require(listed.slots != nullptr, "the required callback slots is NULL");
    require(listed.forward != nullptr, "the required callback forward is NULL");
  }
  require(listed.reference_backward == nullptr || listed.reference_forward != nullptr,
          "it has reference_backward, but reference_forward is NULL");
  require(listed.save == nullptr || listed.load != nullptr, "it has save, but load is NULL");
  require(listed.load == nullptr || listed.save != nullptr, "it has load, but save is NULL");
  require((listed.to_host == nullptr) == (listed.to_device == nullptr),
          "to_host and to_device come as a pair, but one is NULL");
  require(listed.step == nullptr || (listed.flags & GRADGATE_ANY_SHAPE) != 0,
          "step takes chunks of any length, so add GRADGATE_ANY_SHAPE to the flags");
  require((listed.flags & ~known_flags) == 0, phrase("unknown flags {:#x}", listed.flags & ~known_flags));
  for (auto* known = listed.known_failures; known != nullptr && known->contract != nullptr; ++known) {
    require(known->reason != nullptr, phrase("the known failure of {} has no reason", known->contract));
  }
}

GradgateCase case_at(const GradgatePlugin& plugin, std::size_t index) {
  GradgateCase listed{};
  const auto* start = reinterpret_cast<const std::byte*>(plugin.cases) + index * plugin.case_size;
  std::memcpy(&listed, start, std::min(plugin.case_size, sizeof listed));
  return listed;
}

std::shared_ptr<const Framework> framework_of(const GradgatePlugin& plugin,
                                              const std::shared_ptr<c::Engines>& engines) {
  return std::make_shared<const Framework>(Framework{
      .versions = {{"c_interface", std::to_string(plugin.version)}},
      .engines = engines->names(),
      .describe = [engines](const std::string& engine) { return engines->describe(engine); },
      .take_fallbacks = [engines] { return std::exchange(*engines->fallbacks(), {}); },
      .extra_contracts = {"memory"},
      .how_to = {{"constant", "list the slot as GRADGATE_CONSTANT"},
                 {"domain", R"(add "domains" to the case's declarations)"},
                 {"fixed_shapes", "leave GRADGATE_ANY_SHAPE out of the case's flags"},
                 {"flush", "set the case's flush callback"},
                 {"surrogate", "set the case's surrogate field to the reason"},
                 {"writes_inputs", "add GRADGATE_WRITES_INPUTS to the case's flags"},
                 {"writes_parameters", "add GRADGATE_WRITES_PARAMETERS to the case's flags"},
                 {"writes_upstream", "add GRADGATE_WRITES_UPSTREAM to the case's flags"},
                 {"kept", "look for something that backward frees or changes, and the next pass needs"},
                 {"clone", "set the case's clone callback"},
                 {"save", "set the case's save and load callbacks"},
                 {"severed", "backward does not hand it over; call reply->tensor with this slot's name"},
                 {"inference", "forward computes something else when pass->needs_backward is 0"},
                 {"mismatch",
                  "look for a missing term, a wrong index, or a value kept from forward that changed before "
                  "backward"},
                 {"register", "list the tensor in the slots callback"},
                 {"updated",
                  "the updated callback was told of this change, and kept something derived from the slot"}},
      .default_engines = engines->names().size(),
      .registry = c::names_in(plugin.registry)});
}

/// By default a case covers its own name, and "rope/neox" covers "rope" too.
std::vector<std::string> covered_by(const std::string& name, const std::vector<std::string>& declared,
                                    const std::vector<std::string>& registry) {
  if (declared.empty()) return {name, name.substr(0, name.find('/'))};
  for (const std::string& covered : declared) {
    if (registry.empty() || std::ranges::count(registry, covered) > 0) continue;
    throw std::invalid_argument(
        phrase("case \"{}\" covers {}, which is not in the plugin's registry", name, in_quotes(covered)));
  }
  return declared;
}

Case make_case(const GradgateCase& listed, const std::shared_ptr<const Framework>& framework,
               const std::shared_ptr<c::Engines>& engines, const std::filesystem::path& path,
               const LoadTarget& load_reference) {
  const c::Declared declared = c::declared_by(listed, path.parent_path());
  const auto builder = std::make_shared<c::Builder>(listed, declared, engines, load_reference);
  Case made{.name = listed.name,
            .tags = c::names_in(listed.tags),
            .framework = framework,
            .build = [builder](const Build& build) { return builder->build(build); },
            .sweep = declared.sweep,
            .covers = covered_by(listed.name, declared.covers, framework->registry)};
  for (const Swept& setting : declared.settings) made.parameters.push_back(setting.name);
  return made;
}

}  // namespace

std::vector<Case> c_plugin_cases(const GradgatePlugin& exported, const std::string& path,
                                 const LoadTarget& load_reference) {
  try {
    const GradgatePlugin plugin = checked_copy(exported);
    const auto engines = std::make_shared<c::Engines>(plugin);
    const auto framework = framework_of(plugin, engines);
    std::vector<Case> cases;
    for (std::size_t index = 0; index < plugin.case_count; ++index) {
      const GradgateCase listed = case_at(plugin, index);
      check(listed, index);
      if (std::ranges::count(cases, listed.name, &Case::name) > 0) {
        throw std::invalid_argument(phrase("two cases are called \"{}\"", listed.name));
      }
      cases.push_back(make_case(listed, framework, engines, path, load_reference));
    }
    return cases;
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(path + ": " + error.what());
  }
}

std::vector<Case> c_plugin_cases(void* library, const std::string& path, const LoadTarget& load_reference) {
  const auto entry = reinterpret_cast<decltype(&gradgate_c_plugin)>(dlsym(library, "gradgate_c_plugin"));
  if (entry == nullptr) return {};
  const GradgatePlugin* plugin = entry();
  if (plugin == nullptr) throw std::runtime_error(path + ": gradgate_c_plugin returned NULL");
  return c_plugin_cases(*plugin, path, load_reference);
}

}  // namespace gradgate
