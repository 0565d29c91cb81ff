// What an engine's code can ask of gradgate, and tell it. Part of <gradgate/engine.h>.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

#include "array.h"

namespace gradgate::engine {

/// Says that this engine cannot run the case at this point. What needs it is then not measured, whereas any
/// other exception is an error.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Device {
  std::string name;
  std::string driver = {};
};

namespace detail {
struct Instance;
}

/// Lasts as long as one instance of a case.
class Context {
 public:
  const std::string& engine() const { return engine_; }
  /// For initial weights.
  std::uint64_t seed() const { return seed_; }
  bool float64() const { return float64_; }

  /// The value of a name that the case sweeps, or has as an option.
  const std::string& text(const std::string& name) const { return setting(name).text; }
  double number(const std::string& name) const { return setting(name).number; }
  std::int64_t integer(const std::string& name) const {
    const double value = number(name);
    if (value != std::trunc(value) || std::abs(value) > 0x1p53)
      throw std::invalid_argument(name + " takes a whole number, not " + text(name));
    return static_cast<std::int64_t>(value);
  }

  // Of the forward that is running, and its backward.

  bool training() const { return pass_.training != 0; }
  bool needs_backward() const { return pass_.needs_backward != 0; }
  /// For random draws, such as a dropout mask.
  std::uint64_t pass_seed() const { return pass_.seed; }

  /// Of an optimiser's step, which is counted from 1. A warm-up lowers the rate that the case declares.
  std::int64_t step() const { return update_.step; }
  double learning_rate() const { return update_.learning_rate; }

  /// Whether `show` has any effect.
  bool wants_intermediates() const { return pass_.wants_intermediates != 0; }
  /// Hands over the result of one operator inside the layer. A failure of parity names the first that differs
  /// from the one of the same name in the reference.
  void show(const std::string& name, Array values) {
    if (wants_intermediates()) reply_->intermediate(reply_, name.c_str(), values.described());
  }
  /// Says that an operator has no kernel on this engine, and ran on the host.
  void fell_back(const std::string& name) { reply_->fallback(reply_, name.c_str()); }

 private:
  friend struct detail::Instance;

  struct Setting {
    std::string text;
    double number;
  };

  const Setting& setting(const std::string& name) const {
    const auto found = settings_.find(name);
    if (found != settings_.end()) return found->second;
    throw std::invalid_argument("the case has no setting \"" + name + "\"; declare it with sweep or options");
  }

  std::string engine_;
  std::uint64_t seed_ = 0;
  bool float64_ = false;
  std::map<std::string, Setting> settings_;
  GradgatePass pass_{};
  GradgateUpdate update_{};
  GradgateReply* reply_ = nullptr;  ///< Of the callback that is running.
};

}  // namespace gradgate::engine
