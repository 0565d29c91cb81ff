#include "adapters/c/declarations.h"

#include <algorithm>

#include "adapters/authored/authored.h"
#include "adapters/authored/optimizer.h"
#include "adapters/c/settings.h"
#include "harness/base/phrase.h"

namespace gradgate::c {

namespace {

/// Decodes the key if it is there, and removes it.
template <class Decode>
auto take(Json& object, const char* key, const Decode& decode) -> decltype(decode(object)) try {
  if (!object.contains(key)) return {};
  auto value = decode(object[key]);
  object.erase(key);
  return value;
} catch (const BadValue& error) {
  throw error.inside(key);
}

Declared decode_declared(Json json, const std::filesystem::path& folder) {
  Declared declared;
  if (json.contains("reference")) {
    declared.reference = decode_reference(json["reference"], folder);
    json.erase("reference");
  }
  declared.covers =
      take(json, "covers", [](const Json& list) { return decode<std::vector<std::string>>(list); });
  declared.settings = declared.sweep = take(json, "sweep", decode_settings);
  const std::vector<Swept> options = take(json, "options", decode_settings);
  declared.declarations = decode_authored(std::move(json));
  for (const Swept& option : options) {
    declared.declarations.options.push_back({option.name, option.values});
    if (std::ranges::count(declared.sweep, option.name, &Swept::name) == 0)
      declared.settings.push_back(option);
  }
  return declared;
}

}  // namespace

Declared declared_by(const GradgateCase& listed, const std::filesystem::path& folder) try {
  Declared declared;
  if (listed.declarations != nullptr) declared = decode_declared(parse_json(listed.declarations), folder);
  if (declared.reference && listed.reference_forward != nullptr)
    throw BadValue("the case has reference_forward too; remove one of the two", "reference");
  Declarations& all = declared.declarations;
  if (listed.update != nullptr) require_optimizer_declarations(all);
  all.forward_only |= listed.backward == nullptr;
  all.told_of_writes = listed.updated != nullptr;
  all.examples = std::max<std::size_t>(listed.examples, 1);
  all.flush = listed.flush != nullptr;
  all.incremental = listed.step != nullptr;
  all.writes_inputs |= (listed.flags & GRADGATE_WRITES_INPUTS) != 0;
  all.writes_parameters |= (listed.flags & GRADGATE_WRITES_PARAMETERS) != 0;
  if (listed.surrogate != nullptr) all.surrogate = Surrogate{listed.surrogate};
  for (auto* known = listed.known_failures; known != nullptr && known->contract != nullptr; ++known) {
    all.known_failures.push_back({known->contract, known->reason});
  }
  return declared;
} catch (const std::runtime_error& error) {
  throw std::invalid_argument(phrase("case \"{}\": declarations: {}", listed.name, error.what()));
}

}  // namespace gradgate::c
