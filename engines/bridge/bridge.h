// Shows the `cpu` and `vulkan` engines to LibTorch, as the two devices of its PrivateUse1 backend.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engines/description.h"

namespace gradgate::bridge {

/// Must come before the first backward of the process, unless every backward on these devices runs with
/// autograd's threads off, as the LibTorch adapter's do. Opens no engine; harmless to repeat.
void register_backend();

/// The device of "cpu" or "vulkan"; empty for any other name. The engine opens when it is first used.
std::optional<c10::Device> device_of(std::string_view engine);

/// Opens the engine, or says why it cannot.
engines::Description describe(c10::Device device);

/// Drops the weight caches of every open engine.
void flush_caches();

/// Frees all that the engine holds, and opens it anew at its next use. Its tensors are refused from then on.
void reset(c10::Device device);

struct Transfers {
  std::int64_t uploads = 0;
  std::int64_t uploaded_bytes = 0;
  std::int64_t downloads = 0;
  std::int64_t downloaded_bytes = 0;
};

/// Totals over both engines and all threads since the process began; subtract two readings to meter a pass.
struct Counters {
  std::int64_t allocated_bytes = 0;  ///< Of tensors. Caches are left out, so that warm and cold runs agree.
  Transfers tensors;                 ///< Every transfer that is none of the three below.
  Transfers scalars;                 ///< Of a single element.
  Transfers draws;                   ///< Of random numbers, which come from LibTorch's CPU generator.
  Transfers fallback_traffic;
  std::int64_t cache_hits = 0;
  std::int64_t cache_misses = 0;
  std::map<std::string, std::int64_t> fallbacks;  ///< Calls that LibTorch's CPU kernels served, by operator.
};

Counters counters();

/// The fallbacks since the last call. Does not disturb counters().
std::map<std::string, std::int64_t> take_fallbacks();

/// While one lives, on any thread, dense layers multiply by int8 packs of their weights, with one scale for
/// each output feature. For inference: each weight moves by up to 1/254 of the largest of its feature.
class Int8Weights {
 public:
  Int8Weights();
  Int8Weights(const Int8Weights&) = delete;
  Int8Weights& operator=(const Int8Weights&) = delete;
  ~Int8Weights();

  static bool enabled();
};

}  // namespace gradgate::bridge
