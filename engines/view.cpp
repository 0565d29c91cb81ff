#include "engines/view.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "harness/base/phrase.h"

namespace gradgate::engines {

std::int64_t View::count() const {
  std::int64_t product = 1;
  for (int axis = 0; axis < rank; ++axis) product *= shape[axis];
  return product;
}

std::int64_t View::extent() const {
  if (count() == 0) return 0;
  std::int64_t last = 0;
  for (int axis = 0; axis < rank; ++axis) last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

View View::axes(int begin, int end) const {
  View part{buffer, type, offset};
  for (int axis = begin; axis < end; ++axis) part.append(shape[axis], strides[axis]);
  return part;
}

View View::narrowed(int axis, std::int64_t begin, std::int64_t size) const {
  View part = *this;
  part.offset += begin * strides[axis];
  part.shape[axis] = size;
  return part;
}

View View::transposed(int first, int second) const {
  View swapped = *this;
  std::swap(swapped.shape[first], swapped.shape[second]);
  std::swap(swapped.strides[first], swapped.strides[second]);
  return swapped;
}

void View::append(std::int64_t size, std::int64_t stride) {
  if (rank == max_rank) throw std::invalid_argument(phrase("the engines take at most {} axes", max_rank));
  shape[rank] = size;
  strides[rank] = stride;
  ++rank;
}

std::int64_t size_of(Type type) {
  if (type == Type::int64) return 8;
  return type == Type::float32 || type == Type::int32 ? 4 : 1;
}

View dense_view(Buffer* buffer, Type type, const View& like) {
  View dense{buffer, type, 0, like.rank, like.shape};
  std::int64_t stride = 1;
  for (int axis = like.rank - 1; axis >= 0; --axis) {
    dense.strides[axis] = stride;
    stride *= like.shape[axis];
  }
  return dense;
}

View broadcast(const View& view, const View& target) {
  const int added = target.rank - view.rank;
  if (added < 0) {
    throw std::invalid_argument(phrase("{} axes do not broadcast to {}", view.rank, target.rank));
  }
  View wide{view.buffer, view.type, view.offset, target.rank, target.shape};
  for (int axis = 0; axis < view.rank; ++axis) {
    const std::int64_t wanted = target.shape[axis + added];
    if (view.shape[axis] == wanted) {
      wide.strides[axis + added] = view.strides[axis];
    } else if (view.shape[axis] != 1) {
      throw std::invalid_argument(
          phrase("size {} does not broadcast to {} on axis {}", view.shape[axis], wanted, axis + added));
    }
  }
  return wide;
}

void coalesce(std::span<View* const> views, int kept) {
  const View first = *views.front();
  std::array<bool, max_rank> joins_previous{};
  int previous = -1;
  for (int axis = 0; axis < first.rank - kept; ++axis) {
    if (first.shape[axis] == 1) continue;
    joins_previous[axis] = previous >= 0 && std::ranges::all_of(views, [&](const View* view) {
                             return view->strides[previous] == view->strides[axis] * first.shape[axis];
                           });
    previous = axis;
  }
  for (View* view : views) {
    View merged{view->buffer, view->type, view->offset};
    for (int axis = 0; axis < first.rank - kept; ++axis) {
      if (joins_previous[axis]) {
        merged.shape[merged.rank - 1] *= first.shape[axis];
        merged.strides[merged.rank - 1] = view->strides[axis];
      } else if (first.shape[axis] != 1) {
        merged.append(first.shape[axis], view->strides[axis]);
      }
    }
    if (merged.rank == 0) merged.append(1, 1);
    for (int axis = first.rank - kept; axis < first.rank; ++axis) {
      merged.append(view->shape[axis], view->strides[axis]);
    }
    *view = merged;
  }
}

}  // namespace gradgate::engines
