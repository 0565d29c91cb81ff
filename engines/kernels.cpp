#include "engines/kernels.h"

#include <algorithm>
#include <limits>

namespace gradgate::engines {
namespace {

enum class Domain { real, integer, both };

struct OpTraits {
  int operands;
  Domain domain;
};

constexpr OpTraits op_traits[] = {
#define OP(name, operands, domain) {operands, Domain::domain},
#include "engines/ops.def"
#undef OP
};

bool is_float(const Operand& operand) {
  const auto* view = std::get_if<View>(&operand);
  return view ? view->type == Type::float32 : std::holds_alternative<float>(operand);
}

}  // namespace

bool real_only(Op op) { return op_traits[static_cast<int>(op)].domain == Domain::real; }

int Map::operands() const { return op_traits[static_cast<int>(op)].operands; }

bool Map::real() const {
  const Domain domain = op_traits[static_cast<int>(op)].domain;
  if (domain != Domain::both) return domain == Domain::real;
  return std::any_of(in.begin(), in.begin() + operands(), is_float);
}

float real_identity(Op op) {
  if (op == Op::maximum) return -std::numeric_limits<float>::infinity();
  if (op == Op::minimum) return std::numeric_limits<float>::infinity();
  return op == Op::mul ? 1 : 0;
}

std::int64_t integer_identity(Op op) {
  if (op == Op::maximum) return std::numeric_limits<std::int64_t>::min();
  if (op == Op::minimum) return std::numeric_limits<std::int64_t>::max();
  return op == Op::mul ? 1 : 0;
}

}  // namespace gradgate::engines
