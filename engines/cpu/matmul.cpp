// Matmul over panels: the right operand is packed into strips two vectors wide, and six rows at a time meet
// one strip in registers. Highway compiles this file once for each instruction set.
#include <hwy/cache_control.h>

#include <algorithm>

#include "engines/cpu/elements.h"
#include "engines/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/matmul.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgate::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using namespace engines;
using V = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> floats;

constexpr std::int64_t lanes = hn::MaxLanes(floats);
constexpr std::int64_t tile_columns = 2 * lanes;
/// Twelve sums, two vectors of the panel and one of the left operand fill AVX2's sixteen registers.
constexpr std::int64_t tile_rows = 6;
/// This much of a panel stays in the first-level cache, while this many rows stay in the second.
constexpr std::int64_t block_depth = 256;
constexpr std::int64_t block_rows = 20 * tile_rows;

template <class T>
struct Matrix {
  T* first;
  std::int64_t rows, columns, row_stride, column_stride;

  Matrix(const View& view, std::int64_t batch)
      : first(first_element<T>(view) + batch * view.strides[0]),
        rows(view.shape[1]),
        columns(view.shape[2]),
        row_stride(view.strides[1]),
        column_stride(view.strides[2]) {}

  T& at(std::int64_t row, std::int64_t column) const {
    return first[row * row_stride + column * column_stride];
  }
};

std::int64_t padded_columns(const View& b) { return hwy::RoundUpTo(b.shape[2], tile_columns); }
std::int64_t distinct_batches(const View& b) { return b.strides[0] == 0 ? 1 : b.shape[0]; }

/// Lays `b` out as [batch, panel, k, tile_columns], with zeros past its last column.
template <class T>
std::shared_ptr<Buffer> pack_panels(const View& b) {
  const std::int64_t count = distinct_batches(b) * padded_columns(b) * b.shape[1];
  auto buffer = std::make_shared<Buffer>(b.buffer->engine(), count * sizeof(T));
  T* next = first_element<T>(View{buffer.get()});
  for (std::int64_t batch = 0; batch < distinct_batches(b); ++batch) {
    const Matrix<T> matrix(b, batch);
    for (std::int64_t left = 0; left < matrix.columns; left += tile_columns) {
      const std::int64_t width = std::min(tile_columns, matrix.columns - left);
      for (std::int64_t row = 0; row < matrix.rows; ++row, next += tile_columns) {
        for (std::int64_t column = 0; column < width; ++column) next[column] = matrix.at(row, left + column);
        std::fill(next + width, next + tile_columns, T{});
      }
    }
  }
  return buffer;
}

HWY_INLINE V load_panel(const float* values) { return hn::LoadU(floats, values); }

HWY_INLINE V load_panel(const std::int8_t* levels) {
  const auto narrow = hn::LoadU(hn::Rebind<std::int8_t, decltype(floats)>(), levels);
  return hn::ConvertTo(floats, hn::PromoteTo(hn::RebindToSigned<decltype(floats)>(), narrow));
}

struct Tile {
  std::int64_t top, left;
  std::int64_t front, depth;  ///< The part of k.
  bool accumulate;
};

HWY_INLINE void store_row(V low, V high, const Matrix<float>& out, std::int64_t row, const Tile& tile) {
  const std::int64_t width = std::min(tile_columns, out.columns - tile.left);
  float* first = &out.at(row, tile.left);
  if (width == tile_columns && out.column_stride == 1) {
    hn::StoreU(tile.accumulate ? hn::Add(low, hn::LoadU(floats, first)) : low, floats, first);
    hn::StoreU(tile.accumulate ? hn::Add(high, hn::LoadU(floats, first + lanes)) : high, floats,
               first + lanes);
    return;
  }
  std::array<float, tile_columns> sums;
  hn::StoreU(low, floats, sums.data());
  hn::StoreU(high, floats, sums.data() + lanes);
  for (std::int64_t column = 0; column < width; ++column) {
    float& element = first[column * out.column_stride];
    element = tile.accumulate ? element + sums[column] : sums[column];
  }
}

template <class T>
HWY_NOINLINE void multiply_tile(const Matrix<float>& out, const Matrix<float>& a, const T* panel,
                                const Tile& tile) {
  const float* rows[tile_rows];
  V low[tile_rows], high[tile_rows];
  HWY_UNROLL(6)
  for (int row = 0; row < tile_rows; ++row) {
    // Past the border the last row is repeated, and its sums are dropped.
    rows[row] = &a.at(std::min(tile.top + row, a.rows - 1), tile.front);
    low[row] = high[row] = hn::Zero(floats);
    hwy::Prefetch(&out.at(std::min(tile.top + row, out.rows - 1), tile.left));
  }
  const std::int64_t stride = a.column_stride;
  // Unrolled, its row addresses no longer fit the registers.
  HWY_UNROLL(1)
  for (std::int64_t k = 0; k < tile.depth; ++k) {
    const V panel_low = load_panel(panel + k * tile_columns);
    const V panel_high = load_panel(panel + k * tile_columns + lanes);
    HWY_UNROLL(6)
    for (int row = 0; row < tile_rows; ++row) {
      const V factor = hn::Set(floats, rows[row][k * stride]);
      low[row] = hn::MulAdd(factor, panel_low, low[row]);
      high[row] = hn::MulAdd(factor, panel_high, high[row]);
    }
  }
  HWY_UNROLL(6)
  for (int row = 0; row < tile_rows; ++row) {
    if (tile.top + row < out.rows) store_row(low[row], high[row], out, tile.top + row, tile);
  }
}

template <class T>
void multiply_panels(const Matrix<float>& out, const Matrix<float>& a, const T* panels, bool accumulate) {
  for (std::int64_t block = 0; block < out.rows; block += block_rows) {
    for (std::int64_t front = 0; front < a.columns; front += block_depth) {
      const std::int64_t depth = std::min(block_depth, a.columns - front);
      for (std::int64_t left = 0; left < out.columns; left += tile_columns) {
        const T* panel = panels + left * a.columns + front * tile_columns;
        for (std::int64_t top = block; top < std::min(block + block_rows, out.rows); top += tile_rows) {
          multiply_tile(out, a, panel, {top, left, front, depth, accumulate || front > 0});
        }
      }
    }
  }
}

template <class T>
void multiply(const Matmul& matmul) {
  const View& b = matmul.b;
  const auto pack = [&b] { return pack_panels<T>(b); };
  const auto packed =
      matmul.weights ? b.buffer->engine().cached(WeightCache::packed_panels, b, pack) : pack();
  const T* panels = first_element<T>(View{packed.get()});
  for (std::int64_t batch = 0; batch < b.shape[0]; ++batch) {
    const std::int64_t skipped = batch % distinct_batches(b) * padded_columns(b) * b.shape[1];
    multiply_panels({matmul.out, batch}, {matmul.a, batch}, panels + skipped, matmul.addend.has_value());
  }
}

void matmul_target(const Matmul& matmul) {
  if (matmul.b.type == Type::int8) {
    multiply<std::int8_t>(matmul);
  } else {
    multiply<float>(matmul);
  }
}

}  // namespace gradgate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgate::cpu {

HWY_EXPORT(matmul_target);

void run(const engines::Matmul& matmul) {
  if (matmul.addend) run(engines::Map{engines::Op::copy, matmul.out, {*matmul.addend}});
  HWY_DYNAMIC_DISPATCH(matmul_target)(matmul);
}

}  // namespace gradgate::cpu
#endif
