// Named tensors as the harness sees them: a role, a shape and values that cross as doubles.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gradgate {

using Shape = std::vector<std::int64_t>;
using Values = std::vector<double>;

/// `integer` stands for every type without a derivative, bool too. A complex tensor is shown as a real one
/// with a last axis of 2.
enum class Dtype { float64, float32, float16, bfloat16, integer };

enum class Role {
  parameter,  ///< Trainable.
  frozen,     ///< A parameter that asks for no gradient.
  buffer,
  input,     ///< A floating input that should get a gradient.
  constant,  ///< Any other input tensor.
  tap,       ///< Zeros added to an intermediate result; see Stages.
};

/// Elements [begin, end) of a tensor, in row-major order whatever its strides.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

struct Slot {
  std::string name;
  Role role = Role::parameter;
  Shape shape;
  Dtype dtype = Dtype::float32;
  std::vector<std::string> aliases;  ///< Further names of a tied tensor.
  Range held;                        ///< Elements that by design get no gradient: an embedding's padding row.
  double scale = 0;                  ///< For a tap, the typical magnitude of the result that it is added to.

  /// It is stored in eight floating bits. These have no derivative, so they are shown as `integer`.
  bool float8 = false;

  std::int64_t size() const;
  /// Whether it goes by one of these names. An empty list names every slot.
  bool is_among(const std::vector<std::string>& names) const;
  /// Whether backward should give it a gradient.
  bool differentiable() const { return role == Role::parameter || role == Role::input || role == Role::tap; }
  bool is_input() const { return role == Role::input || role == Role::constant; }
  /// A parameter, trainable or not.
  bool is_weight() const { return role == Role::parameter || role == Role::frozen; }
};

std::int64_t element_count(const Shape& shape);
/// The coordinates of the element at a row-major position.
Shape unravel(std::int64_t position, const Shape& shape);

/// Such as "[3, 1]".
std::string to_string(const Shape& shape);

std::string_view to_string(Dtype dtype);
/// The distance from 1 to the next larger number; 0 for integers.
double epsilon(Dtype dtype);
inline Dtype coarser(Dtype one, Dtype other) { return epsilon(other) > epsilon(one) ? other : one; }
/// The nearest number that `dtype` holds.
double round_to(Dtype dtype, double value);
void round_to(Dtype dtype, std::span<double> values);

}  // namespace gradgate
