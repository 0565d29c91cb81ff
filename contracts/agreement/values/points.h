// The points of the contract values: which inputs get which class of values.
#pragma once

#include "contracts/agreement/inputs/screen.h"
#include "contracts/agreement/values/classes.h"

namespace gradgate {

struct ValuePoint {
  Parameters choices;     ///< Such as values.input0=zero_row.
  std::string situation;  ///< Such as "when row 0 of input0 is all zeros".
  Inputs inputs;
  ValueClass::Asks asks = ValueClass::Asks::nothing;
  bool in_domain = true;  ///< By the guess from the example. A point outside a declared domain is never made.
  bool is_huge = false;   ///< Its values were made larger, to past 200.
};

/// Each class on each input alone and on all together, and each input equal to another. Masks, labels and
/// offsets are left alone. Throws std::invalid_argument for a declared domain that does not fit the example.
std::vector<ValuePoint> value_points(const Trial& trial, const ExampleTensors& example);

}  // namespace gradgate
