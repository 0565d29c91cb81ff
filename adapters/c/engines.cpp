#include "adapters/c/engines.h"

#include <algorithm>
#include <stdexcept>

#include "adapters/c/call.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate::c {

std::vector<std::string> names_in(const char* const* list) {
  std::vector<std::string> names;
  for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  return names;
}

Engines::Engines(const GradgatePlugin& plugin) : names_(names_in(plugin.engines)), open_(plugin.open) {
  const bool named = plugin.engine != nullptr && *plugin.engine != '\0';
  if (named && !names_.empty()) throw std::invalid_argument("it sets both engine and engines");
  if (names_.empty()) names_.emplace_back(named ? plugin.engine : host_engine);
  for (const std::string& name : names_) {
    if (name.empty()) throw std::invalid_argument("an engine has no name");
    if (std::ranges::count(names_, name) > 1)
      throw std::invalid_argument(phrase("two engines are called {}", in_quotes(name)));
  }
}

std::optional<std::size_t> Engines::find(const std::string& name) const {
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? std::nullopt : std::optional<std::size_t>(found - names_.begin());
}

EngineInfo Engines::describe(const std::string& name) {
  if (opened_.contains(name)) return opened_.at(name);
  EngineInfo info{.name = name, .device = "C plugin"};
  try {
    const std::optional<std::size_t> engine = find(name);
    if (!engine) throw Unsupported("the plugin has only " + listed(names_));
    if (open_ != nullptr) {
      const Answer answer = call("open", [&](GradgateReply* reply) { return open_(*engine, reply); });
      if (!answer.device.empty()) info.device = answer.device;
      info.driver = answer.driver;
    }
  } catch (const LayerError& error) {
    info.unavailable = error.what();
  }
  return opened_[name] = info;
}

void Engines::require(std::size_t engine) {
  const EngineInfo info = describe(names_.at(engine));
  if (info.unavailable.empty()) return;
  throw std::runtime_error(
      phrase("the engine {} is unavailable: {}", in_quotes(info.name), info.unavailable));
}

}  // namespace gradgate::c
