#include "contracts/support/tf32.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "harness/base/phrase.h"
#include "harness/state/rig.h"

namespace gradgate {
namespace {

/// Each costs three forwards.
constexpr int most_tensors = 8;
/// TF32 is good to 1e-3, and slopes that are measured across its steps to a few percent.
constexpr double largest_effect = 0.1;

/// With the last 12 bits of each mantissa replaced, which changes neither its truncation nor its rounding.
Values outputs_with(Rig& rig, std::size_t slot, Values values, std::uint32_t bits) {
  for (double& value : values) {
    if (!std::isnormal(static_cast<float>(value))) continue;
    value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(static_cast<float>(value)) & ~0xFFFU) ^ bits);
  }
  rig.assign(slot, hold(values));
  Values all;
  for (const Output& output : rig.forward().outputs)
    all.insert(all.end(), output.values.begin(), output.values.end());
  return all;
}

std::string rounded_tensor(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  int tried = 0;
  for (std::size_t slot = 0; slot < rig.slots().size() && rig.precision() == Dtype::float32; ++slot) {
    // The rounding of an output can hide a change in a few elements by chance.
    if (rig.slots()[slot].dtype != Dtype::float32 || rig.slots()[slot].size() < 4) continue;
    if (++tried > most_tensors) break;
    const SnapshotPtr kept = rig.point(slot);
    const auto outputs = [&](std::uint32_t bits) { return outputs_with(rig, slot, values_of(*kept), bits); };
    const Values low = outputs(0x001);
    const bool rounded = low == outputs(0xFFF) && low != outputs(0x2001);
    rig.assign(slot, kept);
    if (rounded) return rig.slots()[slot].name;
  }
  return "";
}

}  // namespace

void blame_tf32(Outcome& outcome, const Trial& trial) {
  const bool measured_wide = outcome.resolutions.contains(Dtype::float64);
  const auto is_small = [&](const Finding& finding) {
    // Rounding touches every element, and float64 would have seen that.
    if (measured_wide && finding.kind == kinds::localised) return false;
    return finding.severity != Severity::note && finding.error && *finding.error < largest_effect;
  };
  if (std::ranges::none_of(outcome.findings, is_small)) return;
  std::string tensor;
  try {
    tensor = rounded_tensor(trial);
  } catch (const LayerError&) {
    return;
  }
  for (Finding& finding : outcome.findings) {
    if (tensor.empty() || !is_small(finding)) continue;
    finding.hint = phrase(
        "the forward reads only 10 bits of the mantissas of {}, as a product in TF32 or float16 does; ask "
        "the "
        "kernel for full float32, as with input_precision=\"ieee\" in Triton or precision=\"highest\" in JAX",
        tensor);
  }
}

}  // namespace gradgate
