// Other values for an input, which a layer that takes the example should take too.
#pragma once

#include "harness/subject/noise.h"
#include "harness/subject/slot.h"
#include "harness/subject/snapshot.h"

namespace gradgate {

/// Whether the order of its values may mean something, as that of offsets, lengths or a covariance does.
bool has_order(const Slot& slot, const Snapshot& values);

/// Draws from the example's own values, so that their range holds. Where these are mostly distinct, the draws
/// lie between neighbours, so that they do not tie.
Values redraw(Values example, std::int64_t count, bool integers, Key key);

/// Whether a rig is so large that contracts try fewer situations on it.
bool is_costly(std::span<const Slot> slots);

}  // namespace gradgate
