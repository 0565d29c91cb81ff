// Other values for an input, which a layer that takes the example should take too.
#pragma once

#include <optional>

#include "harness/subject/noise.h"
#include "harness/subject/slot.h"
#include "harness/subject/snapshot.h"

namespace gradgate {

/// Whether the order of its values may mean something, as that of offsets, lengths or a covariance does.
bool has_order(const Slot& slot, const Snapshot& values);

/// Draws from the example's own values, so that their range holds. Where these are mostly distinct, the draws
/// lie between neighbours, so that they do not tie.
Values redraw(Values example, std::int64_t count, bool integers, Key key);

/// Whether it holds sorted integers that end at the length of some input's axis, and so cut that axis up.
bool is_offsets(const Slot& slot, std::span<const Slot> slots, const Snapshot& values);
/// Whether it holds at most two different values.
bool is_mask(const Values& values);

/// An input at another shape, in the form that it has: a mask or sorted integers are stretched, a causal mask
/// is built again, sorted numbers are drawn and sorted, and anything else is drawn. Empty if it has a form
/// that cannot be kept, such as symmetry.
std::optional<Values> resize(const Slot& slot, const Snapshot& example, const Shape& shape, Key key);

/// Whether a rig is so large that contracts try fewer situations on it.
bool is_costly(std::span<const Slot> slots);

}  // namespace gradgate
