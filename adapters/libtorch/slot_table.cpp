#include "adapters/libtorch/slot_table.h"

#include <gradgate/lazy.h>

#include <algorithm>

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

Role role_of(const Registered& state) {
  if (state.buffer) return Role::buffer;
  const bool trains =
      std::ranges::any_of(state.tensors, [](const auto& tensor) { return tensor.requires_grad(); });
  return trains && has_derivative(state.tensors.front().scalar_type()) ? Role::parameter : Role::frozen;
}

Range padding_row(const SlotEntry& entry, const Footprint& footprint) {
  for (const auto& [table, row] : footprint.padding_rows) {
    if (std::ranges::none_of(entry.tensors, [&](const auto& tensor) { return tensor.is_same(table); }))
      continue;
    const std::int64_t width = entry.slot.size() / table.size(0);
    return {row * width, (row + 1) * width};
  }
  return {};
}

}  // namespace

SlotEntry make_entry(std::string name, Role role, const torch::Tensor& tensor) {
  SlotEntry entry{{std::move(name), role, shape_of(stored(tensor)), dtype_of(tensor)}, {tensor}};
  entry.slot.float8 = c10::isFloat8Type(tensor.scalar_type());
  if (role == Role::input || role == Role::tap) tensor.set_requires_grad(true);
  return entry;
}

std::vector<Slot> SlotTable::list(const Footprint& footprint) {
  registered_.clear();
  stale_ = false;
  for (const auto& state : registered_tensors(module_)) {
    if (is_unresolved(state.tensors.front())) continue;
    auto& entry =
        registered_.emplace_back(make_entry(state.names.front(), role_of(state), state.tensors.front()));
    entry.tensors = state.tensors;
    entry.slot.aliases.assign(state.names.begin() + 1, state.names.end());
    entry.slot.held = padding_row(entry, footprint);
  }
  std::vector<Slot> slots;
  slots.reserve(size());
  for (std::size_t i = 0; i < size(); ++i) slots.push_back(at(i).slot);
  return slots;
}

SlotEntry& SlotTable::at(std::size_t index) {
  if (index >= registered_.size()) return added.at(index - registered_.size());
  if (stale_) rebind();
  return registered_[index];
}

void SlotTable::rebind() {
  stale_ = false;
  // A name can only be bound anew by replacing a submodule, or an entry of a dictionary.
  const auto parameters = module_.named_parameters();
  const auto buffers = module_.named_buffers();
  for (auto& entry : registered_) {
    const auto* tensor = (entry.slot.role == Role::buffer ? buffers : parameters).find(entry.slot.name);
    if (tensor != nullptr && !tensor->is_same(entry.tensor())) entry.tensors = {*tensor};
  }
}

}  // namespace gradgate::libtorch
