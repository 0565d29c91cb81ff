// The engines that one plugin offers.
#pragma once

#include <gradgate/c.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adapters/c/subject.h"

namespace gradgate::c {

/// From a list that ends with NULL, or is NULL.
std::vector<std::string> names_in(const char* const* list);

class Engines {
 public:
  /// Throws std::invalid_argument for a name that is empty or listed twice.
  explicit Engines(const GradgatePlugin& plugin);

  const std::vector<std::string>& names() const { return names_; }
  std::optional<std::size_t> find(const std::string& name) const;
  /// Both open the engine, the first time. The second throws std::runtime_error if it is unavailable.
  EngineInfo describe(const std::string& name);
  void require(std::size_t engine);
  const std::shared_ptr<Fallbacks>& fallbacks() const { return fallbacks_; }

 private:
  std::vector<std::string> names_;
  decltype(GradgatePlugin::open) open_;
  std::map<std::string, EngineInfo> opened_;
  std::shared_ptr<Fallbacks> fallbacks_ = std::make_shared<Fallbacks>();
};

}  // namespace gradgate::c
