// Gather and scatter.
#include <stdexcept>

#include "engines/cpu/elements.h"
#include "engines/cpu/fold.h"
#include "engines/cpu/kernels.h"
#include "harness/base/phrase.h"

namespace gradgate::cpu {
namespace {

using namespace engines;

/// Calls visit(T{}, place in out, place in in, distance along the indexed axis),
/// where T is the type to compute in.
template <class Indexed, class Visit>
void for_each_selected(const Indexed& kernel, Visit visit) {
  const auto* indices = first_element<std::int64_t>(kernel.index);
  for_each_index(std::array{&kernel.out, &kernel.in, &kernel.index}, kernel.out.rank, [&](const auto& at) {
    const std::int64_t index = indices[at[2]];
    if (index < 0 || index >= kernel.axis.size) {
      throw std::out_of_range(
          phrase("index {} is out of range for an axis of size {}", index, kernel.axis.size));
    }
    if (kernel.in.type == Type::float32) {
      visit(float{}, at[0], at[1], index * kernel.axis.stride);
    } else {
      visit(std::int64_t{}, at[0], at[1], index * kernel.axis.stride);
    }
  });
}

}  // namespace

void run(const Gather& gather) {
  for_each_selected(gather, [&]<class T>(T, std::int64_t out, std::int64_t in, std::int64_t distance) {
    store(gather.out, out, load<T>(gather.in, in + distance));
  });
}

void run(const Scatter& scatter) {
  for_each_selected(scatter, [&]<class T>(T, std::int64_t out, std::int64_t in, std::int64_t distance) {
    const T before = load<T>(scatter.out, out + distance);
    store(scatter.out, out + distance, fold(scatter.op, before, load<T>(scatter.in, in)));
  });
}

}  // namespace gradgate::cpu
