#include "adapters/shader/manifest/options.h"

#include "adapters/shader/manifest/sweep.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// Where the name is defined: in the constants, or once for each size.
std::vector<Json*> definitions_of(const std::string& name, Json& manifest) {
  std::vector<Json*> found;
  const auto look_in = [&](Json& holder) {
    if (holder.contains("constants") && holder["constants"].contains(name))
      found.push_back(&holder["constants"][name]);
  };
  look_in(manifest);
  if (!manifest.contains("sizes")) return found;
  for (Json& size : manifest["sizes"]) {
    if (size.contains(name)) found.push_back(&size[name]);
    look_in(size);
  }
  return found;
}

bool is_swept(const std::string& name, const Json& manifest) {
  return manifest.contains("sweep") && manifest["sweep"].contains(name);
}

}  // namespace

std::vector<Swept> read_options(Json manifest, std::size_t size) {
  if (!manifest.contains("options")) return {};
  const Variables none;
  std::vector<Swept> options = read_sweep(Node(manifest, none)["options"], nullptr);
  for (Swept& option : options) {
    const std::vector<Json*> defined = definitions_of(option.name, manifest);
    if (defined.empty()) {
      if (is_swept(option.name, manifest)) option.usual.clear();
      continue;
    }
    const Json& value = *defined[std::min(size, defined.size() - 1)];
    option.usual = value.is_number() ? phrase("{:.15g}", value.get<double>()) : "";
  }
  return options;
}

Json with_options(Json manifest, const Parameters& given) {
  for (const Swept& option : read_options(manifest)) {
    const auto set = given.find(option.name);
    const std::vector<Json*> defined = definitions_of(option.name, manifest);
    if (set != given.end()) {
      for (Json* value : defined) *value = evaluate(set->second, {});
    }
    if (!defined.empty() || is_swept(option.name, manifest)) continue;
    // It comes first, so that the other constants may use it.
    Json constants{{option.name, evaluate(set != given.end() ? set->second : option.usual, {})}};
    if (manifest.contains("constants") && !manifest["constants"].is_object()) break;  // Refused later.
    constants.update(manifest.value("constants", Json::object()));
    manifest["constants"] = std::move(constants);
  }
  return manifest;
}

}  // namespace gradgate::shader
