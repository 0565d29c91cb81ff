// Reductions and scans. Floats accumulate in float64, so the error does not grow with the length.
#include "engines/cpu/fold.h"

#include <algorithm>

#include "engines/cpu/elements.h"
#include "engines/cpu/kernels.h"

namespace gradgate::cpu {
namespace {

using namespace engines;

/// Folds the row of `in` that starts at `at` into `total`, and hands each block of running totals to `use`.
template <class T, class Use>
T fold_row(Op op, const View& in, std::int64_t at, T total, Use use) {
  std::array<T, block_size> block;
  for (std::int64_t begin = 0; begin < last_size(in); begin += block_size) {
    const std::int64_t count = std::min(block_size, last_size(in) - begin);
    load(in, at + begin * last_stride(in), last_stride(in), count, block.data());
    for (std::int64_t i = 0; i < count; ++i) block[i] = total = fold(op, total, block[i]);
    use(begin, count, block.data());
  }
  return total;
}

template <class T>
void fold_from(T identity, const Reduce& reduce) {
  const View folded = reduce.in.axes(reduce.out.rank, reduce.in.rank);
  for_each_index(std::array{&reduce.out, &reduce.in}, reduce.out.rank, [&](const auto& at) {
    T total = identity;
    for_each_index(std::array{&folded}, folded.rank - 1, [&](const auto& row) {
      total = fold_row(reduce.op, folded, at[1] + row[0], total, [](auto...) {});
    });
    store(reduce.out, at[0], total);
  });
}

template <class T>
void fold_from(T identity, const Scan& scan) {
  const std::int64_t stride = last_stride(scan.out);
  for_each_index(std::array{&scan.out, &scan.in}, scan.out.rank - 1, [&](const auto& at) {
    fold_row(scan.op, scan.in, at[1], identity, [&](std::int64_t begin, std::int64_t count, const T* totals) {
      store(scan.out, at[0] + begin * stride, stride, count, totals);
    });
  });
}

template <class Folding>
void run_fold(const Folding& kernel) {
  if (kernel.in.type == Type::float32) {
    fold_from<double>(real_identity(kernel.op), kernel);
  } else {
    fold_from(integer_identity(kernel.op), kernel);
  }
}

}  // namespace

void run(const Reduce& reduce) { run_fold(reduce); }
void run(const Scan& scan) { run_fold(scan); }

}  // namespace gradgate::cpu
