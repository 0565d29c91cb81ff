// An engine that LibTorch cases can run on, and the plugins that bring more of them.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engines/description.h"
#include "harness/subject/abilities.h"

namespace gradgate::engines {

/// The functions after `describe` may be empty.
struct TorchEngine {
  std::string name;
  c10::Device device = c10::kCPU;
  bool has_float64 = true;
  /// Whether it draws with a generator of its own, and not the host's.
  bool has_generator = false;
  /// Opens the engine, or says why it cannot.
  std::function<Description()> describe;
  /// Drops what it has derived from weights.
  std::function<void()> flush;
  /// Totals since the process began; subtract two readings to meter a pass.
  std::function<Usage()> counters;
  /// Returns and resets the count of operators that fell back to the host.
  std::function<std::map<std::string, std::int64_t>()> take_fallbacks;
};

}  // namespace gradgate::engines

/// What a plugin exports: it appends its engines.
extern "C" void gradgate_torch_engines(std::vector<gradgate::engines::TorchEngine>& engines);
