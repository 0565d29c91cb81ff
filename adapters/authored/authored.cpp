#include "adapters/authored/authored.h"

#include <algorithm>
#include <cmath>

#include "harness/base/phrase.h"

namespace gradgate {
namespace {

void require_text(const std::string& text, const std::string& place) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw BadValue("it may not be empty", place);
}

}  // namespace

std::span<const char* const> authored_keys() {
  static constexpr std::array keys{"surrogate",    "known_failures", "tolerances",        "expected_warnings",
                                   "fixed_shapes", "writes_inputs",  "writes_parameters", "axes",
                                   "additive",     "causal",         "padding",           "segments",
                                   "forward_only", "domains"};
  return keys;
}

Declarations decode_authored(Json object) {
  codec::Reader reader(object, UnknownKeys::refuse);
  for (const char* key : authored_keys()) reader.derived(key, nullptr);
  reader.finish();
  if (object.contains("surrogate") && object["surrogate"].is_string())
    object["surrogate"] = Json{{"reason", object["surrogate"]}};
  auto declared = decode<Declarations>(object, UnknownKeys::refuse);
  if (declared.surrogate) require_text(declared.surrogate->reason, "surrogate");
  for (std::size_t i = 0; i < declared.known_failures.size(); ++i)
    require_text(declared.known_failures[i].reason, phrase("known_failures[{}].reason", i));
  for (std::size_t i = 0; i < declared.tolerances.size(); ++i) {
    const detail::Tolerance& tolerance = declared.tolerances[i];
    require_text(tolerance.reason, phrase("tolerances[{}].reason", i));
    if (!(tolerance.bound > 0 && tolerance.bound < 1))
      throw BadValue("expected a relative error between 0 and 1", phrase("tolerances[{}].bound", i));
  }
  for (std::size_t i = 0; i < declared.domains.size(); ++i) {
    if (!(declared.domains[i].low.value_or(-INFINITY) < declared.domains[i].high.value_or(INFINITY)))
      throw BadValue("expected a number below high", phrase("domains[{}].low", i));
  }
  for (const auto& [kind, reason] : declared.expected_warnings)
    require_text(reason, "expected_warnings." + kind);
  const bool needs_axes =
      declared.additive || declared.causal || !(declared.padding + declared.segments).empty();
  if ((needs_axes || object.contains("axes")) && declared.axes.find("->") == std::string::npos)
    throw BadValue(R"(expected the names of the axes, such as "batch time _ -> batch time _")", "axes");
  for (const char* key : {"padding", "segments"}) {
    if (object.contains(key)) require_text(object[key].get<std::string>(), key);
  }
  return declared;
}

ReferenceTarget decode_reference(const Json& object, const std::filesystem::path& folder) try {
  ReferenceTarget reference;
  codec::Reader reader(object, UnknownKeys::refuse);
  reader.optional("engine", reference.engine);
  const bool elsewhere = reference.engine.empty() || object.contains("target") || object.contains("case");
  if (elsewhere) reader.required("target", reference.target);
  reader.optional("case", reference.case_name);
  reader.finish();
  if (!elsewhere) return reference;
  require_text(reference.target, "target");
  if (reference.target.ends_with(".json"))
    throw BadValue("a manifest is no reference; name a Python file or a plugin", "target");
  std::ranges::replace(reference.target, '\\', '/');
  if (reference.target != "catalogue")
    reference.target = std::filesystem::absolute(folder / reference.target);
  return reference;
} catch (const BadValue& error) {
  throw error.inside("reference");
}

}  // namespace gradgate
