// The other ways in which a subject may run the same layer; see Subject::variant.
#pragma once

#include <string_view>

namespace gradgate::variants {

/// Forward returns the gradient of each differentiable slot that gets one, with its graph, as outputs
/// "grad(NAME)". The upstream gradients become the input slots "upstream0", ..., filled from the pass's seed.
inline constexpr std::string_view gradients = "gradients";
/// The forward is recorded once, at the present values, and replayed.
inline constexpr std::string_view traced = "traced";
/// So is the backward.
inline constexpr std::string_view traced_with_backward = "traced_with_backward";
/// Forward is the declared step, and returns its outputs. Each goes on from the state that the last one left;
/// asking for this variant again starts anew.
inline constexpr std::string_view stepped = "stepped";
/// Dropout takes its usual path, and keeps every element.
inline constexpr std::string_view undropped = "undropped";
/// Submodules that record statistics in buffers use the recorded ones, as in eval mode.
inline constexpr std::string_view recorded_statistics = "recorded_statistics";

inline constexpr std::string_view compiled = "compiled";
/// Mapped over a new axis, whose place among the inputs' axes follows the name: "mapped0", "mapped1", ...
inline constexpr std::string_view mapped = "mapped";
/// Recomputed in the backward.
inline constexpr std::string_view checkpointed = "checkpointed";
inline constexpr std::string_view checkpointed_reentrantly = "checkpointed_reentrantly";
/// As if built on the meta device: given memory full of NaN, reset, and loaded from its own checkpoint.
inline constexpr std::string_view materialised = "materialised";
/// With every detach left out.
inline constexpr std::string_view undetached = "undetached";

// These three hold for the next forward only. A cut is a detach, or another way of taking a value off the
// tape.

/// Remembers the value of each cut.
inline constexpr std::string_view recording_cuts = "recording_cuts";
/// The cuts of straight-through estimators give the remembered values.
inline constexpr std::string_view holding_estimators = "holding_estimators";
/// Every cut does.
inline constexpr std::string_view holding_cuts = "holding_cuts";

}  // namespace gradgate::variants
