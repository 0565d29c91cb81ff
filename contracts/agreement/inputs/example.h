// A layer's tensors at the example's size, kept while its instances take others.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "harness/state/rig.h"

namespace gradgate {

struct ExampleTensors {
  explicit ExampleTensors(Rig& rig)
      : slots(rig.slots()), outputs(rig.forward().outputs), precision(rig.precision()) {
    for (std::size_t i = 0; i < slots.size(); ++i)
      values.push_back(slots[i].is_input() ? rig.point(i) : nullptr);
  }

  std::size_t place_of(const std::string& name) const {
    return std::ranges::find(slots, name, &Slot::name) - slots.begin();
  }

  std::vector<Slot> slots;
  std::vector<SnapshotPtr> values;  ///< Of the inputs.
  std::vector<Output> outputs;
  Dtype precision;
};

}  // namespace gradgate
