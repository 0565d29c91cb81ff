// Picking the elements of tensors by their positions along named axes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "contracts/support/axes.h"

namespace gradgate::intent {

using Flags = std::vector<bool>;
using Indices = std::vector<std::int64_t>;

/// For each axis of a frame, which axis of a tensor it is, if the tensor has it.
using Embedding = std::vector<std::optional<std::size_t>>;

/// Some named axes, such as batch and time. Its positions are counted in row-major order.
struct Frame {
  AxisNames names;
  Shape lengths;

  std::int64_t size() const { return element_count(lengths); }
  /// Such as "batch and time".
  std::string label() const;

  /// One for each way to find the frame among these axes, as a matrix of time by time has two.
  std::vector<Embedding> embeddings(const AxisNames& axes) const;
  /// For a tensor whose axes have no names: every way to find all of the frame by lengths alone.
  std::vector<Embedding> guesses(const Shape& shape) const;
  /// The position of each element. An axis that the tensor lacks counts as 0.
  Indices positions(const Embedding& embedding, const Shape& shape) const;

  /// The elements all of whose positions are chosen. One that lacks an axis stands for every position on it.
  Flags within(const Flags& chosen, std::span<const Embedding> embeddings, const Shape& shape) const;
  Flags within(const Flags& chosen, const AxisNames& axes, const Shape& shape) const {
    return within(chosen, embeddings(axes), shape);
  }
  /// The same, but an element that lacks an axis needs only one of its positions to be chosen.
  Flags touching(const Flags& chosen, const AxisNames& axes, const Shape& shape) const;
};

bool any(const Flags& flags);
Flags inverse(Flags flags);

/// Part of a tensor: its shape, and where each of its elements lies in the whole.
struct Slice {
  Shape shape;
  Indices places;

  Values take(std::span<const double> whole) const;
};

/// Keeps these indices along every axis of this name.
Slice slice(const Shape& shape, const AxisNames& axes, const std::string& name, const Indices& indices);

/// begin, begin + 1, ..., end - 1.
Indices span_of(std::int64_t begin, std::int64_t end);

}  // namespace gradgate::intent
