// Reaching the elements of a view in host memory.
#pragma once

#include <hwy/aligned_allocator.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "engines/engine.h"

namespace gradgate::cpu {

struct HostMemory : engines::Memory {
  hwy::AlignedFreeUniquePtr<std::byte[]> bytes;
};

template <class T>
T* first_element(const engines::View& view) {
  return reinterpret_cast<T*>(static_cast<HostMemory&>(view.buffer->memory()).bytes.get()) + view.offset;
}

/// Calls `use` with a pointer of the right type to the view's first element.
template <class Use>
void with_elements(const engines::View& view, Use use) {
  switch (view.type) {
    case engines::Type::float32:
      return use(first_element<float>(view));
    case engines::Type::int64:
      return use(first_element<std::int64_t>(view));
    case engines::Type::int32:
      return use(first_element<std::int32_t>(view));
    case engines::Type::int8:
      return use(first_element<std::int8_t>(view));
    case engines::Type::uint8:
    case engines::Type::boolean:
      return use(first_element<std::uint8_t>(view));
  }
}

/// Like a cast, but defined for every float: what int64 cannot hold becomes its lowest value, as on x86.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    const bool fits = value > -0x1p63 && value < 0x1p63;
    return static_cast<To>(fits ? static_cast<std::int64_t>(value)
                                : std::numeric_limits<std::int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

/// Reads `count` elements, `stride` apart, from `at` elements past the view's first.
template <class T>
void load(const engines::View& view, std::int64_t at, std::int64_t stride, std::int64_t count, T* values) {
  with_elements(view, [&](const auto* elements) {
    for (std::int64_t i = 0; i < count; ++i) values[i] = convert<T>(elements[at + i * stride]);
  });
}

template <class T>
void store(const engines::View& view, std::int64_t at, std::int64_t stride, std::int64_t count,
           const T* values) {
  with_elements(view, [&]<class Element>(Element* elements) {
    for (std::int64_t i = 0; i < count; ++i) {
      elements[at + i * stride] =
          view.type == engines::Type::boolean ? values[i] != 0 : convert<Element>(values[i]);
    }
  });
}

template <class T>
T load(const engines::View& view, std::int64_t at) {
  T value{};
  load(view, at, 0, 1, &value);
  return value;
}

template <class T>
void store(const engines::View& view, std::int64_t at, T value) {
  store(view, at, 0, 1, &value);
}

/// For each index into the first `axes` axes, in row-major order, calls `visit` with the distance of that
/// element from the first in each of `views`. They agree in those axes, and none is empty.
template <std::size_t N, class Visit>
void for_each_index(const std::array<const engines::View*, N>& views, int axes, Visit visit) {
  const auto& shape = views[0]->shape;
  std::array<std::int64_t, engines::max_rank> index{};
  std::array<std::int64_t, N> at{};
  while (true) {
    visit(at);
    int axis = axes - 1;
    for (; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
      for (std::size_t i = 0; i < N; ++i) at[i] -= (shape[axis] - 1) * views[i]->strides[axis];
    }
    if (axis < 0) return;
    for (std::size_t i = 0; i < N; ++i) at[i] += views[i]->strides[axis];
  }
}

inline std::int64_t last_size(const engines::View& view) { return view.shape[view.rank - 1]; }
inline std::int64_t last_stride(const engines::View& view) { return view.strides[view.rank - 1]; }

/// Rows are converted and computed in blocks of this many elements, which stay in the first-level cache.
inline constexpr std::int64_t block_size = 256;

}  // namespace gradgate::cpu
