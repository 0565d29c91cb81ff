#include "core/slot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/vectorised.h"

namespace gradgate {
namespace {

struct Format {
  double least_normal;
  double largest;
  double coarseness;  ///< Its epsilon over that of a double.
};

constexpr Format float16{0x1p-14, 65504, 0x1p42};
constexpr Format bfloat16{0x1p-126, 0x1.FEp127, 0x1p45};

/// Adding a far larger power of two, and taking it away again, drops all but the leading bits.
double round_to_format(Format format, double value) {
  const double size = std::abs(value);
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) & 0x7FF0000000000000);
  const double shifter = std::min(std::max(binade, format.least_normal), 0x1p128) * format.coarseness;
  const double rounded = (size + shifter) - shifter;
  return std::copysign(rounded > format.largest ? INFINITY : rounded, value);
}

void round_all(Format format, std::span<double> values) {
  vectorised([=] {
    for (double& value : values) value = round_to_format(format, value);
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
      return round_to_format(float16, value);
    case Dtype::bfloat16:
      return round_to_format(bfloat16, value);
    case Dtype::integer:
      break;
  }
  return std::nearbyint(value);
}

void round_to(Dtype dtype, std::span<double> values) {
  if (dtype == Dtype::float32) {
    round_all_to_float32(values);
  } else if (dtype == Dtype::bfloat16 || dtype == Dtype::float16) {
    round_all(dtype == Dtype::float16 ? float16 : bfloat16, values);
  } else if (dtype != Dtype::float64) {
    for (double& value : values) value = round_to(dtype, value);
  }
}

}  // namespace gradgate
