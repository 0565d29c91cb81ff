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

}  // namespace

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
