// Other values for parts of a layer's inputs, which stay inside its domain where they can.
#pragma once

#include <vector>

#include "contracts/intent/labelled_rig.h"

namespace gradgate::intent {

enum class Perturbation {
  drawn,     ///< From the input's own values, so that ranges hold.
  enlarged,  ///< The same times four, to move a maximum or get past a soft mask.
  shrunk,    ///< By a little, for a layer that refuses the others.
};

/// New values for some elements of one input.
struct InputEdit {
  std::size_t slot = 0;
  Indices places;
  Values values;
};

using InputEdits = std::vector<InputEdit>;

/// For each input that can be changed at these positions of the frame. A declared mask or segment ids stay.
/// So do sorted integers, such as positions and lengths, unless there is nothing else.
InputEdits changes_at(const LabelledRig& layer, const Frame& frame, const Flags& positions,
                      Perturbation perturbation, Key key);

/// Calls `measure` with the inputs changed, then goes back. Returns false if the layer threw.
bool with_changes(Rig& rig, const InputEdits& changes, const std::function<void()>& measure);

}  // namespace gradgate::intent
