// The names that an author gives the axes of a layer's inputs and outputs, as in "batch time _, batch ->
// ...".
//
// There is an entry for each input slot and then, after the arrow, for each floating output. `_` is an axis
// of no interest, a number one that must keep that length, `...` any number of axes, and an empty entry a
// scalar.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/subject/pass.h"

namespace gradgate {

/// A name for each axis of a tensor; empty for one of no interest.
using AxisNames = std::vector<std::string>;

struct Axes {
  std::map<std::string, AxisNames> inputs;               ///< By the slot's name.
  std::map<std::string, AxisNames> outputs;              ///< By the output's name. Integer ones are left out.
  std::map<std::string, std::int64_t> lengths;           ///< By the axis's name.
  std::set<std::pair<std::string, std::size_t>> pinned;  ///< Each as its tensor and its place.
};

/// Fits a declaration to the inputs among `slots` and to a forward's outputs. Throws std::invalid_argument,
/// naming the entry and the tensor, if it cannot be read or does not fit.
Axes fit_axes(std::string_view declared, std::span<const Slot> slots, std::span<const Output> outputs);

/// Whether a declaration has an axis of this name. It need not be well formed.
bool names_axis(std::string_view declared, std::string_view name);

}  // namespace gradgate
