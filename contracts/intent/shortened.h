// "The first positions alone give what they gave inside the longer sequence."
#pragma once

#include "contracts/intent/labelled_rig.h"

namespace gradgate::intent {

struct Shortening {
  std::string axis;
  std::int64_t length = 0;
  /// Run only this sample of the batch, at both lengths. Outputs that lack the axis are then compared too.
  std::optional<std::int64_t> sample;
};

/// What the layer refuses, or cannot be asked because it draws, is listed as not measured.
void expect_same_when_shortened(Outcome& outcome, LabelledRig& layer, const Shortening& shortening,
                                const Complaint& complaint);

}  // namespace gradgate::intent
