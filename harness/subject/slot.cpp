#include "harness/subject/slot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "harness/subject/rounding.h"
#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

void round_all(NarrowFormat format, std::span<double> values) {
  vectorised([=] {
    for (double& value : values) value = format.round(value);
  });
}

void round_all_to_float32(std::span<double> values) {
  vectorised([=] {
    for (double& value : values) value = static_cast<float>(value);
  });
}

}  // namespace

std::int64_t Slot::size() const { return element_count(shape); }

bool Slot::is_among(const std::vector<std::string>& names) const {
  return names.empty() || std::ranges::any_of(names, [&](const std::string& given) {
           return given == name || std::ranges::count(aliases, given) > 0;
         });
}

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

Shape unravel(std::int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

std::string_view to_string(Dtype dtype) {
  constexpr std::array names{"float64", "float32", "float16", "bfloat16", "integer"};
  return names.at(static_cast<std::size_t>(dtype));
}

double epsilon(Dtype dtype) {
  constexpr std::array epsilons{0x1p-52, 0x1p-23, 0x1p-10, 0x1p-7, 0.0};
  return epsilons.at(static_cast<std::size_t>(dtype));
}

double round_to(Dtype dtype, double value) {
  switch (dtype) {
    case Dtype::float64:
      return value;
    case Dtype::float32:
      return static_cast<float>(value);
    case Dtype::float16:
      return float16_format.round(value);
    case Dtype::bfloat16:
      return bfloat16_format.round(value);
    case Dtype::integer:
      break;
  }
  return std::nearbyint(value);
}

void round_to(Dtype dtype, std::span<double> values) {
  if (dtype == Dtype::float32) {
    round_all_to_float32(values);
  } else if (dtype == Dtype::bfloat16 || dtype == Dtype::float16) {
    round_all(dtype == Dtype::float16 ? float16_format : bfloat16_format, values);
  } else if (dtype != Dtype::float64) {
    for (double& value : values) value = round_to(dtype, value);
  }
}

}  // namespace gradgate
