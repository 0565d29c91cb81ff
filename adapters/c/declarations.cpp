#include "adapters/c/declarations.h"

#include <algorithm>

#include "adapters/authored/authored.h"
#include "harness/base/phrase.h"

namespace gradgate::c {

Declared declared_by(const GradgateCase& listed, const std::filesystem::path& folder) try {
  Declared declared;
  Declarations& all = declared.declarations;
  if (listed.declarations != nullptr) {
    Json json = parse_json(listed.declarations);
    if (json.contains("reference")) {
      declared.reference = decode_reference(json["reference"], folder);
      json.erase("reference");
    }
    all = decode_authored(json);
  }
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
