#include "adapters/c/slots.h"

#include <algorithm>

#include "harness/base/phrase.h"
#include "harness/subject/dlpack.h"

namespace gradgate::c {
namespace {

bool is_input(Role role) { return role == Role::input || role == Role::constant; }

}  // namespace

std::vector<Input> inputs_of(Layer& layer) {
  std::vector<Input> inputs;
  for (ListedSlot& slot : layer.listed()) {
    if (is_input(slot.role))
      inputs.push_back(
          {slot.name, slot.role, TensorCopy::of(layer.tensor(slot.name)), slot.view.on_device()});
  }
  return inputs;
}

std::vector<Slot> list_slots(Layer& layer, const std::vector<Input>& inputs) {
  std::vector<Slot> slots;
  std::vector<const TensorView*> views;
  for (ListedSlot& listed : layer.listed()) {
    if (is_input(listed.role)) continue;
    const auto tied = std::ranges::find_if(views, [&](auto* view) { return view->same_as(listed.view); });
    if (tied != views.end()) {
      slots[tied - views.begin()].aliases.push_back(listed.name);
      continue;
    }
    const DLTensor tensor = listed.view.tensor();
    slots.push_back({listed.name, listed.role, shape_of(tensor), dtype_of(tensor)});
    views.push_back(&listed.view);
  }
  std::ranges::stable_partition(slots, [](const Slot& slot) { return slot.role != Role::buffer; });
  for (const Input& given : inputs) {
    slots.push_back({given.name, given.role, given.copy.shape(), given.copy.dtype()});
  }
  return slots;
}

const Slot& slot_for_gradient(const std::vector<Slot>& slots, const std::string& name, const Shape& shape) {
  std::string names;
  for (const Slot& slot : slots) {
    names += (names.empty() ? "" : ", ") + slot.name;
    if (slot.name != name && std::ranges::count(slot.aliases, name) == 0) continue;
    if (shape == slot.shape) return slot;
    throw LayerError(phrase("backward gave \"{}\" a gradient of shape {}, but the slot is {}", name,
                            to_string(shape), to_string(slot.shape)));
  }
  throw LayerError(
      phrase("backward gave a gradient for \"{}\", which is not a slot; the slots are {}", name, names));
}

}  // namespace gradgate::c
