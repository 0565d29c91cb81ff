// What one example of a case computes, small enough to commit. The contract `fingerprint` records it, and the
// gate compares two of them.
#pragma once

#include <gradgate/result.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace gradgate {

/// The values that a tensor starts with, over two seeds.
struct InitialValues {
  double mean = 0;
  double spread = 0;  ///< The standard deviation.
  /// How many normal draws would give a spread as certain as this one. 0 if the values are not random.
  double samples = 0;
  /// A projection of the standardised values, which only the same draws give again.
  double pattern = 0;
};

/// Whether they differ by more than chance and rounding explain: six standard errors for random values.
inline bool differ(const InitialValues& one, const InitialValues& other) {
  const double spread = std::max(one.spread, other.spread);
  const double apart = std::abs(one.mean - other.mean);
  const double rounding = 0.015 * (spread + std::abs(one.mean));
  const bool moved = apart > rounding || std::abs(one.spread - other.spread) > 0.015 * spread;
  if (one.samples == 0 && other.samples == 0) return moved || std::abs(one.pattern - other.pattern) > 0.02;
  if ((one.spread == 0 && one.samples == 0) != (other.spread == 0 && other.samples == 0)) return true;
  const double samples = one.samples == 0     ? other.samples
                         : other.samples == 0 ? one.samples
                                              : std::min(one.samples, other.samples);
  if (samples < 16) return false;
  const bool same_draws = std::abs(one.pattern - other.pattern) < 1.5e-5;
  return (same_draws && moved) || apart > rounding + 6 * spread * std::sqrt(2 / samples) ||
         std::abs(std::log(one.spread / other.spread)) > 0.015 + 6 / std::sqrt(samples);
}

struct TensorRecord {
  std::string name;
  /// "parameter", "frozen", "tied", "buffer", "input", "constant" or "output".
  std::string role;
  std::string dtype;  ///< Empty for a buffer or an output, whose type follows that of the others.
  Shape shape;
  std::optional<InitialValues> initial;
};

/// Dot products of some tensors with fixed random directions. A change of norm d moves each by about d.
struct Projection {
  std::string name;
  double tolerance = 0;  ///< Eight times what float32 rounding, or that of a narrower type, moves them by.
  std::vector<double> values;
  double norm = 0;  ///< Of the tensors. 0 where it is not recorded.
};

/// One forward and backward at chosen values.
struct ProbeRecord {
  std::string name;
  /// A digest of how the values were chosen. Probes are comparable only if it is the same.
  std::string values;
  std::vector<Projection> results;
};

namespace fingerprints {
/// The reason of a result that no baseline has judged.
inline constexpr const char* only_recorded = "it is recorded, and only a baseline can verify it";
/// The probe that keeps the values that the case built. The others draw theirs by name.
inline constexpr const char* as_built = "as built";
// The results of a probe, beside each output under its own name. One that is left out is zero.
inline constexpr const char* parameter_gradients = "parameter gradients";
inline constexpr const char* input_gradients = "input gradients";
inline constexpr const char* buffers = "buffer updates";
}  // namespace fingerprints

struct Fingerprint {
  std::string precision;  ///< The type that it was measured in.
  std::vector<TensorRecord> tensors;
  std::vector<ProbeRecord> probes;
  // Both are of the first probe. They name the place of a change, and never decide.
  std::vector<Projection> stages;  ///< In order of completion.
  std::vector<Projection> gradients;
};

}  // namespace gradgate
