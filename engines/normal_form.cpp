#include "engines/normal_form.h"

#include <algorithm>
#include <stdexcept>

namespace gradgate::engines {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

bool same_shape(const View& first, const View& second) {
  return first.rank == second.rank &&
         std::equal(first.shape.begin(), first.shape.begin() + first.rank, second.shape.begin());
}

/// Orders the axes as the first view lies in memory, so that tensors permuted alike coalesce.
void follow_memory(std::span<View* const> views) {
  const View& lead = *views.front();
  for (int sorted = 1; sorted < lead.rank; ++sorted) {
    for (int axis = sorted; axis > 0 && lead.strides[axis - 1] < lead.strides[axis]; --axis) {
      for (View* view : views) *view = view->transposed(axis - 1, axis);
    }
  }
}

Kernel normalise(Map map) {
  std::array<View*, 4> views{&map.out};
  std::size_t count = 1;
  bool positional = false;
  for (Operand& operand : std::span(map.in).first(map.operands())) {
    positional = positional || std::holds_alternative<Position>(operand);
    if (auto* view = std::get_if<View>(&operand)) {
      *view = broadcast(*view, map.out);
      views[count++] = view;
    }
  }
  if (!positional) follow_memory(std::span(views).first(count));
  coalesce(std::span(views).first(count));
  return map;
}

Kernel normalise(Reduce reduce) {
  const int kept = reduce.in.rank - reduce.axes;
  require(reduce.axes >= 0 && kept >= 0, "a reduction folds more axes than its input has");
  View outer = reduce.in.axes(0, kept);
  View inner = reduce.in.axes(kept, reduce.in.rank);
  require(same_shape(outer, reduce.out),
          "a reduction's output must have the shape of the axes that it keeps");
  if (inner.count() == 0) return normalise(Map{Op::copy, reduce.out, {real_identity(reduce.op)}});
  coalesce(std::array{&reduce.out, &outer});
  follow_memory(std::array{&inner});
  coalesce(std::array{&inner});
  for (int axis = 0; axis < inner.rank; ++axis) outer.append(inner.shape[axis], inner.strides[axis]);
  return Reduce{reduce.op, reduce.out, outer, inner.rank};
}

Kernel normalise(Scan scan) {
  require(scan.in.rank > 0 && same_shape(scan.in, scan.out), "a scan's input and output must have one shape");
  coalesce(std::array{&scan.out, &scan.in}, 1);
  return scan;
}

Kernel normalise(Matmul matmul) {
  const auto &out = matmul.out, &a = matmul.a, &b = matmul.b;
  require(out.rank == 3 && a.rank == 3 && b.rank == 3 && a.shape[0] == out.shape[0] &&
              b.shape[0] == out.shape[0] && a.shape[1] == out.shape[1] && a.shape[2] == b.shape[1] &&
              b.shape[2] == out.shape[2],
          "a matmul takes [batch, m, k] and [batch, k, n], and gives [batch, m, n]");
  require(out.type == Type::float32 && a.type == Type::float32 &&
              (b.type == Type::float32 || b.type == Type::int8) &&
              (!matmul.addend || matmul.addend->type == Type::float32),
          "a matmul takes float32, or int8 as its right operand");
  if (matmul.addend) matmul.addend = broadcast(*matmul.addend, out);
  if (a.shape[2] == 0) return normalise(Map{Op::copy, out, {matmul.addend ? *matmul.addend : Operand(0.0f)}});
  return matmul;
}

template <class Indexed>
Kernel normalise_indexed(Indexed kernel, int kept) {
  require(
      kernel.out.rank >= kept && same_shape(kernel.out, kernel.in) && same_shape(kernel.out, kernel.index),
      "a gather or scatter takes three views of one shape");
  require(kernel.index.type == Type::int64, "an index must be int64");
  if (kernel.axis.size == 0) throw std::out_of_range("an index is out of range for an axis of size 0");
  coalesce(std::array{&kernel.out, &kernel.in, &kernel.index}, kept);
  return kernel;
}

Kernel normalise(const Gather& gather) { return normalise_indexed(gather, 0); }
Kernel normalise(const Scatter& scatter) { return normalise_indexed(scatter, 1); }

}  // namespace

std::optional<Kernel> normal_form(const Kernel& kernel) {
  return std::visit(
      [](const auto& work) -> std::optional<Kernel> {
        if (work.out.count() == 0) return std::nullopt;
        return normalise(work);
      },
      kernel);
}

}  // namespace gradgate::engines
