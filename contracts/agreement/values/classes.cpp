#include "contracts/agreement/values/classes.h"

#include <algorithm>
#include <array>
#include <set>

#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

using Asks = ValueClass::Asks;

std::int64_t row_length(const Shape& shape) { return shape.size() > 1 ? shape.back() : 1; }

void scale(Values& values, double factor) {
  for (double& value : values) value *= factor;
}

void zero_row(Values& values, const Shape& shape) { std::fill_n(values.begin(), row_length(shape), 0); }

void equal_rows(Values& values, const Shape& shape) {
  const std::int64_t length = row_length(shape);
  if (std::ssize(values) >= 2 * length) std::copy_n(values.begin() + length, length, values.begin());
}

void offset(Values& values, const Shape& /*shape*/) {
  for (double& value : values) value += 1000;
}

void repeat(Values& values, const Shape& /*shape*/) {
  for (std::size_t i = 1; i < values.size(); i += 2) values[i] = values[i - 1];
}

/// The second smallest index joins the smallest, so every index stays in range.
void leave_a_gap(Values& values, const Shape& /*shape*/) {
  const std::set<double> distinct(values.begin(), values.end());
  if (distinct.size() > 2) std::ranges::replace(values, *std::next(distinct.begin()), *distinct.begin());
}

// Slopes come last, since their false leads can end a search.
constexpr auto classes = std::to_array<ValueClass>({
    {"zero_row", "row 0 of {} is all zeros", Asks::nothing, zero_row},
    {"zeros", "{} is all zeros", Asks::defined, [](Values& values, const Shape&) { scale(values, 0); }},
    {"equal_rows", "rows 0 and 1 of {} are equal", Asks::nothing, equal_rows},
    {"largest_200", "{} is scaled so that its largest magnitude is 200", Asks::range,
     [](Values& values, const Shape&) { scale(values, 200 / largest_magnitude(values)); }},
    // An exponential overflows to one side only.
    {"negated_largest_200", "{} is negated and scaled so that its largest magnitude is 200", Asks::range,
     [](Values& values, const Shape&) { scale(values, -200 / largest_magnitude(values)); }},
    {"times_100", "{} is 100 times larger", Asks::accuracy,
     [](Values& values, const Shape&) { scale(values, 100); }},
    {"offset_1000", "1000 is added to {}", Asks::accuracy, offset},
    {"empty_group", "one index between the others is missing from {}", Asks::defined, leave_a_gap, true},
    {"negated", "{} is negated", Asks::slopes, [](Values& values, const Shape&) { scale(values, -1); }},
    {"repeated", "the indices in {} repeat", Asks::slopes, repeat, true},
    {"times_10", "{} is 10 times larger", Asks::slopes,
     [](Values& values, const Shape&) { scale(values, 10); }},
});

}  // namespace

std::span<const ValueClass> value_classes() { return classes; }

}  // namespace gradgate
