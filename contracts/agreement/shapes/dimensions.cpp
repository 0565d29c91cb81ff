#include "contracts/agreement/shapes/dimensions.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "contracts/support/axes.h"
#include "contracts/support/contract.h"
#include "harness/base/phrase.h"
#include "harness/search/point.h"

namespace gradgate {
namespace {

using Axis = Dimension::Axis;

std::string name_of(const std::vector<Axis>& axes, std::span<const Slot> slots) {
  std::vector<std::string> names(axes.size());
  std::ranges::transform(axes, names.begin(), [&](const Axis& axis) {
    return phrase("axis {} of {}", axis.place, slots[axis.slot].name);
  });
  return listing(names);
}

/// Integers may index an axis, which must then not shrink below them, or cut it up, which fixes it.
std::optional<std::int64_t> least_for_integers(const ExampleTensors& example, std::int64_t length,
                                               const std::set<std::size_t>& pinned) {
  std::int64_t least = 1;
  for (std::size_t i = 0; i < example.slots.size(); ++i) {
    const Slot& slot = example.slots[i];
    if (!slot.is_input() || slot.dtype != Dtype::integer || slot.float8 || slot.size() == 0) continue;
    const Values values = values_of(*example.values[i]);
    const auto largest = static_cast<std::int64_t>(std::ranges::max(values));
    if (largest <= 1 || largest > length) continue;
    const bool adds_up = slot.shape.size() == 1 && slot.size() < length &&
                         std::accumulate(values.begin(), values.end(), 0.0) == static_cast<double>(length);
    if (adds_up || (largest == length && (pinned.contains(i) || slot.size() == 1))) return std::nullopt;
    least = std::max(least, std::min(largest + 1, length));
  }
  return least;
}

std::vector<Dimension> declared_dimensions(const ExampleTensors& example, const Axes& axes) {
  std::map<std::string, Dimension> named;
  for (const auto& [input, names] : axes.inputs) {
    for (std::size_t place = 0; place < names.size(); ++place) {
      if (names[place].empty()) continue;
      Dimension& dimension = named[names[place]];
      dimension.name = names[place];
      dimension.choice = phrase("{}{}", length_prefix, names[place]);
      dimension.declared = true;
      dimension.length = axes.lengths.at(names[place]);
      dimension.axes.push_back({example.place_of(input), place});
    }
  }
  std::vector<Dimension> dimensions;
  dimensions.reserve(named.size());
  for (auto& entry : named) dimensions.push_back(std::move(entry.second));
  return dimensions;
}

void add_guesses(std::vector<Dimension>& dimensions, const ExampleTensors& example, const Axes& declared) {
  std::map<std::int64_t, std::vector<Axis>> by_length;
  for (std::size_t slot = 0; slot < example.slots.size(); ++slot) {
    const Slot& input = example.slots[slot];
    for (std::size_t place = 0; input.is_input() && place < input.shape.size(); ++place) {
      const auto is_named = [&](const Dimension& known) {
        return std::ranges::count(known.axes, Axis{slot, place}) > 0;
      };
      if (!declared.pinned.contains({input.name, place}) && std::ranges::none_of(dimensions, is_named))
        by_length[input.shape[place]].push_back({slot, place});
    }
  }
  const auto add = [&](std::int64_t length, const std::vector<Axis>& axes) {
    if (std::ranges::count(dimensions, axes, &Dimension::axes) > 0) return;
    Dimension dimension{.name = name_of(axes, example.slots),
                        .choice = std::string(length_prefix),
                        .axes = axes,
                        .length = length};
    for (const Axis& axis : axes)
      dimension.choice +=
          phrase("{}{}.{}", axis == axes.front() ? "" : "+", example.slots[axis.slot].name, axis.place);
    for (std::size_t slot = 0; slot < example.slots.size(); ++slot) {
      const Shape& shape = example.slots[slot].shape;
      for (std::size_t place = 0; place < shape.size(); ++place) {
        const auto& alike =
            example.slots[slot].is_input() ? by_length.at(length) : std::vector<Axis>{{slot, place}};
        if (shape[place] == length &&
            std::ranges::count(alike, Axis{slot, place}) > std::ranges::count(axes, Axis{slot, place}))
          dimension.fellows.push_back({slot, place});
      }
    }
    // A length of 1 beside others would broadcast by accident.
    dimension.least = dimension.fellows.empty() ? 1 : 2;
    dimensions.push_back(std::move(dimension));
  };
  for (const auto& [length, axes] : by_length) add(length, axes);
  for (const auto& [length, axes] : by_length) {
    std::map<std::size_t, std::vector<Axis>> by_place;
    for (const Axis& axis : axes) by_place[axis.place].push_back(axis);
    for (const auto& [place, alike] : by_place) add(length, alike);
    // An axis of 1 may be there to broadcast, so it grows only with its fellows.
    for (const Axis& axis : length > 1 ? axes : std::vector<Axis>()) add(length, {axis});
  }
}

}  // namespace

std::vector<Dimension> find_dimensions(const ExampleTensors& example, const std::string& declared,
                                       const std::set<std::size_t>& pinned) {
  const Axes axes = declared.empty() ? Axes() : fit_axes(declared, example.slots, example.outputs);
  std::vector<Dimension> dimensions = declared_dimensions(example, axes);
  add_guesses(dimensions, example, axes);
  std::vector<Dimension> free;
  for (Dimension& dimension : dimensions) {
    const auto least = least_for_integers(example, dimension.length, pinned);
    if (!least || dimension.length == 0 ||
        std::ranges::any_of(dimension.axes, [&](const Axis& axis) { return pinned.contains(axis.slot); }))
      continue;
    dimension.least = std::max(dimension.least, *least);
    free.push_back(std::move(dimension));
  }
  return free;
}

}  // namespace gradgate
