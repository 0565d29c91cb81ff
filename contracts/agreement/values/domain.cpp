#include "contracts/agreement/values/domain.h"

#include <algorithm>
#include <cmath>

#include "contracts/support/redraw.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

using Property = bool (*)(const Slot&, const Values&);

bool is_one(const Slot& slot, double value) {
  return std::abs(value - 1) < std::max(1e-4, 4 * epsilon(slot.dtype));
}

template <class Test>
bool all_ordinary(const Values& values, const Test& test) {
  return std::ranges::all_of(values, [&](double value) { return !ordinary(value) || test(value); });
}

/// Whether along some axis the terms of every line add up to 1.
bool sums_to_one(const Slot& slot, const Values& values, double (*term)(double)) {
  std::int64_t stride = 1;
  for (std::size_t axis = slot.shape.size(); axis-- > 0; stride *= slot.shape[axis]) {
    Values sums(values.size() / slot.shape[axis]);
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      sums[i / (stride * slot.shape[axis]) * stride + i % stride] += term(values[i]);
    if (std::ranges::all_of(sums, [&](double sum) { return is_one(slot, sum); })) return true;
  }
  return false;
}

double determinant(Values matrix, std::int64_t side) {
  double product = 1;
  for (std::int64_t column = 0; column < side && product != 0; ++column) {
    std::int64_t pivot = column;
    for (std::int64_t row = column; row < side; ++row) {
      if (std::abs(matrix[row * side + column]) > std::abs(matrix[pivot * side + column])) pivot = row;
    }
    for (std::int64_t k = 0; k < side; ++k) std::swap(matrix[pivot * side + k], matrix[column * side + k]);
    product *= (pivot == column ? 1 : -1) * matrix[column * side + column];
    for (std::int64_t row = column + 1; row < side && product != 0; ++row) {
      const double factor = matrix[row * side + column] / matrix[column * side + column];
      for (std::int64_t k = column; k < side; ++k)
        matrix[row * side + k] -= factor * matrix[column * side + k];
    }
  }
  return product;
}

bool has_determinant_one(const Slot& slot, const Values& values) {
  constexpr std::int64_t largest_side = 64;
  const Shape& shape = slot.shape;
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2] || shape.back() > largest_side)
    return false;
  for (auto matrix = values.begin(); matrix != values.end(); matrix += shape.back() * shape.back()) {
    if (!is_one(slot, determinant({matrix, matrix + shape.back() * shape.back()}, shape.back())))
      return false;
  }
  return true;
}

bool is_permutation(const Slot& slot, const Values& values) {
  const std::int64_t length = slot.shape.empty() ? 1 : slot.shape.back();
  Values row(values.begin(), values.begin() + length);
  std::ranges::sort(row);
  return row.front() == 0 && row.back() == static_cast<double>(length - 1) &&
         std::ranges::adjacent_find(row) == row.end();
}

constexpr auto of_numbers = std::to_array<Property>({
    [](const Slot&, const Values& values) {
      return all_ordinary(values, [](double value) { return std::abs(value) <= 1; });
    },
    [](const Slot&, const Values& values) {
      return all_ordinary(values, [](double value) { return value >= 0; });
    },
    [](const Slot&, const Values& values) {
      return all_ordinary(values, [](double value) { return value <= 0; });
    },
    [](const Slot& slot, const Values& values) {
      return sums_to_one(slot, values, [](double value) { return value * value; });
    },
    [](const Slot& slot, const Values& values) {
      return sums_to_one(slot, values, [](double value) { return value; });
    },
    [](const Slot& slot, const Values& values) {
      return sums_to_one(slot, values, [](double value) { return std::exp(value); });
    },
    has_determinant_one,
    [](const Slot& slot, const Values& values) { return has_order(slot, *hold(values)); },
    [](const Slot& slot, const Values& values) {
      return has_order(slot, *hold(values)) && values.front() < values.back();
    },
    [](const Slot& slot, const Values& values) {
      return has_order(slot, *hold(values)) && values.front() > values.back();
    },
});

}  // namespace

bool is_whole(const Values& values) {
  return std::ranges::all_of(values, [](double value) { return value == std::round(value); });
}

bool is_in_domain(const Slot& slot, const Values& example, const Values& other) {
  const auto is_kept = [&](Property holds) { return !holds(slot, example) || holds(slot, other); };
  return slot.dtype == Dtype::integer ? is_kept(is_permutation) : std::ranges::all_of(of_numbers, is_kept);
}

}  // namespace gradgate
