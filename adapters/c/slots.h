// The tensors that a plugin's layer lists, as the harness's slots.
#pragma once

#include <string>
#include <vector>

#include "adapters/c/layer.h"

namespace gradgate::c {

/// Inputs belong to the subject, so that they survive a load and a layer that overwrites them.
struct Input {
  std::string name;
  Role role;
  TensorCopy copy;
  bool on_device = false;
};

std::vector<Input> inputs_of(Layer& layer);

/// Parameters, then buffers, then these inputs. Names of one tensor become one slot.
std::vector<Slot> list_slots(Layer& layer, const std::vector<Input>& inputs);

/// Throws LayerError unless a slot has this name and shape.
const Slot& slot_for_gradient(const std::vector<Slot>& slots, const std::string& name, const Shape& shape);

}  // namespace gradgate::c
