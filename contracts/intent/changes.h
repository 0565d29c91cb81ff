// Other values for parts of a layer's inputs, which stay inside its domain where they can.
#pragma once

#include <vector>

#include "contracts/intent/bench.h"

namespace gradgate::intent {

enum class Manner {
  drawn,     ///< From the input's own values, so that ranges hold.
  enlarged,  ///< The same times four, to move a maximum or get past a soft mask.
  shrunk,    ///< By a little, for a layer that refuses the others.
};

/// New values for some elements of one input.
struct Change {
  std::size_t slot = 0;
  Indices places;
  Values values;
};

using Changes = std::vector<Change>;

/// For each input that can be changed at these positions of the frame. A declared mask or segment ids stay.
/// So do sorted integers, such as positions and lengths, unless there is nothing else.
Changes changes_at(const Bench& bench, const Frame& frame, const Flags& positions, Manner manner, Key key);

/// Calls `measure` with the inputs changed, then goes back. Returns false if the layer threw.
bool with_changes(Rig& rig, const Changes& changes, const std::function<void()>& measure);

}  // namespace gradgate::intent
