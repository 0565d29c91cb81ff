#include "contracts/agreement/shapes/dimensions.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "contracts/support/axes.h"
#include "contracts/support/contract.h"
#include "harness/base/phrase.h"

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
std::optional<std::int64_t> least_for_integers(const Example& example, std::int64_t length,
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

std::vector<Dimension> declared_dimensions(const Example& example, const std::string& declared) {
  std::map<std::string, Dimension> named;
  const Axes axes = fit_axes(declared, example.slots, example.outputs);
  for (const auto& [input, names] : axes.inputs) {
    for (std::size_t place = 0; place < names.size(); ++place) {
      if (names[place].empty()) continue;
      Dimension& dimension = named[names[place]];
      dimension.name = names[place];
      dimension.length = axes.lengths.at(names[place]);
      dimension.axes.push_back({example.place_of(input), place});
    }
  }
  std::vector<Dimension> dimensions;
  dimensions.reserve(named.size());
  for (auto& entry : named) dimensions.push_back(std::move(entry.second));
  return dimensions;
}

/// A kernel that takes the width from its input would run past the end of its weights, and not throw.
bool is_feature_axis(const Example& example, const Slot& input, std::size_t place) {
  return place + 1 == input.shape.size() && std::ranges::any_of(example.slots, [&](const Slot& slot) {
           return slot.is_weight() && slot.shape.size() == 1 && slot.shape.back() == input.shape.back();
         });
}

void add_guesses(std::vector<Dimension>& dimensions, const Example& example) {
  std::map<std::int64_t, std::vector<Axis>> by_length;
  for (std::size_t slot = 0; slot < example.slots.size(); ++slot) {
    const Slot& input = example.slots[slot];
    for (std::size_t place = 0; input.is_input() && place < input.shape.size(); ++place) {
      const auto is_named = [&](const Dimension& known) {
        return std::ranges::count(known.axes, Axis{slot, place}) > 0;
      };
      if (!is_feature_axis(example, input, place) && std::ranges::none_of(dimensions, is_named))
        by_length[input.shape[place]].push_back({slot, place});
    }
  }
  const auto add = [&](std::int64_t length, const std::vector<Axis>& axes) {
    if (std::ranges::count(dimensions, axes, &Dimension::axes) > 0) return;
    const bool partial = axes.size() < by_length.at(length).size();
    const bool in_weights = std::ranges::any_of(example.slots, [&](const Slot& slot) {
      return !slot.is_input() && std::ranges::count(slot.shape, length) > 0;
    });
    const bool parts_vector = std::ranges::any_of(example.slots, [&](const Slot& slot) {
      return slot.shape == Shape{length} && slot.dtype != Dtype::integer && (partial || !slot.is_input());
    });
    // A length of 1 beside others would broadcast by accident.
    dimensions.push_back({name_of(axes, example.slots), axes, length, partial || in_weights ? 2 : 1, partial,
                          in_weights, parts_vector});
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

std::vector<Dimension> find_dimensions(const Example& example, const std::string& declared,
                                       const std::set<std::size_t>& pinned) {
  std::vector<Dimension> dimensions;
  if (!declared.empty()) dimensions = declared_dimensions(example, declared);
  add_guesses(dimensions, example);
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

std::vector<std::int64_t> nearby_lengths(const Dimension& dimension) {
  const std::int64_t usual = dimension.length;
  std::set<std::int64_t> lengths{1, 2, 3, usual - 1, usual + 1, 2 * usual};
  std::erase_if(lengths, [&](std::int64_t length) { return length < dimension.least || length == usual; });
  return {lengths.begin(), lengths.end()};
}

std::vector<std::int64_t> growing_lengths(const Dimension& dimension, std::span<const Slot> slots) {
  const auto largest_input = [&](std::int64_t length) {
    std::map<std::size_t, double> sizes;
    for (const Axis& axis : dimension.axes) {
      sizes.try_emplace(axis.slot, slots[axis.slot].size()).first->second *=
          static_cast<double>(length) / static_cast<double>(dimension.length);
    }
    return std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; })->second;
  };
  std::vector<std::int64_t> lengths;
  for (std::int64_t power = 8; lengths.empty() || largest_input(lengths.back()) <= 0x1p16;
       power *= power < 128 ? 2 : 8) {
    // The last step goes no further than it must.
    while (power > 128 && power / 2 > dimension.length && largest_input(power / 2 + 1) > 0x1p16) power /= 2;
    if (power > dimension.length) lengths.push_back(power + 1);
  }
  return lengths;
}

}  // namespace gradgate
