// A strided window on an engine's buffer: the only kind of tensor that kernels know.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace gradgate::engines {

class Buffer;

/// Kernels compute in float32 or in int64, and convert as they load and store.
enum class Type { float32, int64, int32, int8, uint8, boolean };

inline constexpr int max_rank = 12;

struct View {
  Buffer* buffer = nullptr;
  Type type = Type::float32;
  std::int64_t offset = 0;  ///< In elements, as strides are.
  int rank = 0;
  std::array<std::int64_t, max_rank> shape{};
  std::array<std::int64_t, max_rank> strides{};  ///< Never negative.

  std::int64_t count() const;
  /// The number of elements from the first to just past the last, gaps included.
  std::int64_t extent() const;
  /// Axes [begin, end) alone, at index 0 of the others.
  View axes(int begin, int end) const;
  View narrowed(int axis, std::int64_t begin, std::int64_t size) const;
  View transposed(int first, int second) const;
  /// Adds a last axis.
  void append(std::int64_t size, std::int64_t stride);

  bool operator==(const View&) const = default;
};

std::int64_t size_of(Type type);

/// A row-major view, from the start of `buffer`, with the shape of `like`.
View dense_view(Buffer* buffer, Type type, const View& like);

/// Gives `view` the shape of `target` by the usual rule; throws std::invalid_argument where it has none.
View broadcast(const View& view, const View& target);

/// Drops axes of size 1 and merges neighbours that are contiguous in all of `views`, which have one shape.
/// The last `kept` axes stay as they are, and at least one axis is left before them.
void coalesce(std::span<View* const> views, int kept = 0);

}  // namespace gradgate::engines
