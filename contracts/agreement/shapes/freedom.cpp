#include "contracts/agreement/shapes/freedom.h"

#include <algorithm>

namespace gradgate {
namespace {

const Reading* gradient_of(const Observation& observation, const std::string& name) {
  const auto found = std::ranges::find_if(observation, [&](const Reading& reading) {
    return reading.quantity == Quantity::gradient && reading.name == name;
  });
  return found == observation.end() ? nullptr : &*found;
}

bool reaches_last(const Reading& gradient, std::size_t axis) {
  const Values values = values_of(*gradient.values);
  const std::int64_t stride = element_count(Shape(gradient.shape.begin() + axis + 1, gradient.shape.end()));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] != 0 && i / stride % gradient.shape[axis] == gradient.shape[axis] - 1) return true;
  }
  return false;
}

}  // namespace

Freedom freedom_of(const Dimension& dimension, std::span<const Slot> slots, const ScreenResult& usual,
                   const ScreenResult& other, std::int64_t length) {
  if (other.observed.empty()) return Freedom::unknown;
  bool all_seen = true;
  for (const auto& [slot, place] : dimension.fellows) {
    const Reading* before = gradient_of(usual.observed, slots[slot].name);
    const Reading* now = gradient_of(other.observed, slots[slot].name);
    if (before == nullptr || now == nullptr || !reaches_last(*before, place)) {
      all_seen = all_seen && slots[slot].role == Role::parameter;
    } else if (length < dimension.length && !reaches_last(*now, place)) {
      return Freedom::tied;
    }
  }
  const auto output_shapes = [](const Observation& observation) {
    std::vector<Shape> shapes;
    for (const Reading& reading : observation) {
      if (reading.quantity == Quantity::output) shapes.push_back(reading.shape);
    }
    return shapes;
  };
  const bool outputs_follow = output_shapes(usual.observed) != output_shapes(other.observed);
  const bool agrees = other.sighting.seen == Seen::agreed;
  const bool beside_inputs =
      std::ranges::any_of(dimension.fellows, [&](const auto& axis) { return slots[axis.slot].is_input(); });
  if (length > dimension.length) return agrees && !beside_inputs ? Freedom::free : Freedom::unknown;
  return all_seen && (outputs_follow || (agrees && !beside_inputs)) ? Freedom::free : Freedom::unknown;
}

}  // namespace gradgate
