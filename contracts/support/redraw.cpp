#include "contracts/support/redraw.h"

#include <algorithm>
#include <cmath>

#include "harness/state/form.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

bool is_sorted(const Slot& slot, const Values& values) {
  const std::int64_t width = slot.shape.back();
  bool rises = false;
  bool falls = false;
  for (std::int64_t i = 1; i < std::ssize(values); ++i) {
    if (i % width == 0) continue;
    rises = rises || values[i] > values[i - 1];
    falls = falls || values[i] < values[i - 1];
  }
  // A few random floats are often sorted by chance.
  const std::int64_t steps = slot.size() - slot.size() / width;
  return rises != falls && (slot.dtype == Dtype::integer || steps >= 4);
}

/// Each element is the nearest of the example's, with the ends of each axis kept.
Values stretch(const Values& example, const Shape& from, const Shape& to) {
  Values stretched(element_count(to));
  for (std::int64_t i = 0; i < std::ssize(stretched); ++i) {
    const Shape index = unravel(i, to);
    std::int64_t source = 0;
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      const std::int64_t gaps = std::max<std::int64_t>(to[axis] - 1, 1);
      source = source * from[axis] + (2 * index[axis] * (from[axis] - 1) + gaps) / (2 * gaps);
    }
    stretched[i] = example[source];
  }
  return stretched;
}

/// Square matrices with one value below the diagonal, one on it and one above, as a causal mask has.
Values banded(const Values& example, std::int64_t example_side, const Shape& shape) {
  const std::int64_t side = shape.back();
  Values values(element_count(shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const std::int64_t offset = i % side - i / side % side;
    values[i] = example[offset == 0 ? 0 : offset > 0 ? 1 : example_side];
  }
  return values;
}

}  // namespace

bool is_offsets(const Slot& slot, std::span<const Slot> slots, const Snapshot& values) {
  if (slot.dtype != Dtype::integer || !has_order(slot, values)) return false;
  const auto largest = static_cast<std::int64_t>(values.summarise().largest);
  return largest > 1 && std::ranges::any_of(slots, [&](const Slot& input) {
           return input.is_input() && std::ranges::count(input.shape, largest) > 0;
         });
}

bool is_mask(const Values& values) {
  const auto other = std::ranges::find_if(values, [&](double value) { return value != values.front(); });
  return std::all_of(other, values.end(),
                     [&](double value) { return value == values.front() || value == *other; });
}

std::optional<Values> resize(const Slot& slot, const Snapshot& example, const Shape& shape, Key key) {
  const Values values = values_of(example);
  const bool mask = is_mask(values) && (slot.dtype == Dtype::integer || values.size() > 2);
  if (mask && may_have_form(slot.shape) && values[1] != values[slot.shape.back()] &&
      values == banded(values, slot.shape.back(), slot.shape)) {
    if (shape.back() != shape[shape.size() - 2]) return std::nullopt;
    return banded(values, slot.shape.back(), shape);
  }
  const bool ordered = has_order(slot, example);
  if (ordered && !mask && form_of(slot, example) != Form::none) return std::nullopt;
  if (mask || (ordered && slot.dtype == Dtype::integer)) return stretch(values, slot.shape, shape);
  Values drawn = redraw(values, element_count(shape), slot.dtype == Dtype::integer, key);
  round_to(slot.dtype, drawn);
  for (auto row = drawn.begin(); ordered && row != drawn.end(); row += shape.back()) {
    std::sort(row, row + shape.back());
    if (values.front() > values[slot.shape.back() - 1]) std::reverse(row, row + shape.back());
  }
  return drawn;
}

bool has_order(const Slot& slot, const Snapshot& values) {
  if (slot.shape.empty() || slot.size() == 0) return false;
  const Values all = values_of(values);
  if (std::ranges::count(all, all.front()) == std::ssize(all)) return false;
  return is_sorted(slot, all) || form_of(slot, values) != Form::none;
}

Values redraw(Values example, std::int64_t count, bool integers, Key key) {
  std::erase_if(example, [](double value) { return std::isnan(value); });
  Values drawn(count);
  if (example.empty()) return drawn;
  std::ranges::sort(example);
  std::int64_t ties = 0;
  for (std::size_t i = 1; i < example.size(); ++i) ties += example[i] == example[i - 1];
  const bool between = !integers && example.size() > 1 && 4 * ties < std::ssize(example) &&
                       std::ranges::all_of(example, ordinary);
  const auto choices = static_cast<double>(example.size() - (between ? 1 : 0));
  for (std::int64_t i = 0; i < count; ++i) {
    const double place = choices * std::ldexp(static_cast<double>(key.fork(i).bits() >> 12), -52);
    const auto below = static_cast<std::size_t>(place);
    drawn[i] =
        between ? std::lerp(example[below], example[below + 1], place - std::floor(place)) : example[below];
  }
  return drawn;
}

bool is_costly(std::span<const Slot> slots) {
  std::int64_t elements = 0;
  for (const Slot& slot : slots) elements += slot.size();
  return elements > 2'000'000;
}

}  // namespace gradgate
