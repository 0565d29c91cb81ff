#include "contracts/intent/frame.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "contracts/support/contract.h"

namespace gradgate::intent {
namespace {

/// Every way to give each of the frame's axes another axis of the tensor that `fits` it.
std::vector<Embedding> ways(std::size_t frame_rank, std::size_t rank, bool may_lack,
                            const std::function<bool(std::size_t, std::size_t)>& fits) {
  std::vector<Embedding> found{{}};
  for (std::size_t own = 0; own < frame_rank; ++own) {
    std::vector<Embedding> longer;
    for (const Embedding& start : found) {
      const std::size_t before = longer.size();
      for (std::size_t axis = 0; axis < rank; ++axis) {
        if (fits(own, axis) && std::ranges::count(start, std::optional(axis)) == 0)
          longer.emplace_back(start).emplace_back(axis);
      }
      if (may_lack && longer.size() == before) longer.emplace_back(start).emplace_back();
    }
    found = std::move(longer);
  }
  return found;
}

/// For each element in row-major order, the sum over the axes of `offsets[axis][index]`.
Indices sums(const std::vector<Indices>& offsets) {
  Indices all{0};
  for (const Indices& axis : offsets) {
    Indices longer;
    longer.reserve(all.size() * axis.size());
    for (const std::int64_t start : all) {
      for (const std::int64_t offset : axis) longer.push_back(start + offset);
    }
    all = std::move(longer);
  }
  return all;
}

Flags select(const Frame& frame, const Flags& chosen, std::span<const Embedding> embeddings,
             const Shape& shape, bool needs_all) {
  Flags selected(element_count(shape), true);
  for (const Embedding& embedding : embeddings) {
    Embedding own(embedding.size());
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (embedding[axis]) own[axis] = axis;
    }
    Flags folded(chosen.size(), needs_all);
    const Indices folded_to = frame.positions(own, frame.lengths);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (chosen[i] != needs_all) folded[folded_to[i]] = chosen[i];
    }
    const Indices positions = frame.positions(embedding, shape);
    for (std::size_t i = 0; i < selected.size(); ++i) selected[i] = selected[i] && folded[positions[i]];
  }
  return selected;
}

}  // namespace

std::string Frame::label() const { return listing(names); }

std::vector<Embedding> Frame::embeddings(const AxisNames& axes) const {
  return ways(names.size(), axes.size(), /*may_lack=*/true,
              [&](std::size_t own, std::size_t axis) { return axes[axis] == names[own]; });
}

std::vector<Embedding> Frame::guesses(const Shape& shape) const {
  return ways(names.size(), shape.size(), /*may_lack=*/false,
              [&](std::size_t own, std::size_t axis) { return shape[axis] == lengths[own]; });
}

Indices Frame::positions(const Embedding& embedding, const Shape& shape) const {
  std::vector<Indices> offsets;
  for (const std::int64_t length : shape) offsets.emplace_back(length, 0);
  std::int64_t stride = 1;
  for (std::size_t own = names.size(); own-- > 0; stride *= lengths[own]) {
    const std::optional<std::size_t> axis = embedding[own];
    if (!axis) continue;
    for (std::int64_t i = 0; i < shape[*axis]; ++i) offsets[*axis][i] = i * stride;
  }
  return sums(offsets);
}

Flags Frame::within(const Flags& chosen, std::span<const Embedding> embeddings, const Shape& shape) const {
  return select(*this, chosen, embeddings, shape, /*needs_all=*/true);
}

Flags Frame::touching(const Flags& chosen, const AxisNames& axes, const Shape& shape) const {
  return select(*this, chosen, embeddings(axes), shape, /*needs_all=*/false);
}

bool any(const Flags& flags) { return std::find(flags.begin(), flags.end(), true) != flags.end(); }

Flags inverse(Flags flags) {
  flags.flip();
  return flags;
}

Values Slice::take(std::span<const double> whole) const {
  Values part(places.size());
  std::ranges::transform(places, part.begin(), [&](std::int64_t place) { return whole[place]; });
  return part;
}

Slice slice(const Shape& shape, const AxisNames& axes, const std::string& name, const Indices& indices) {
  Shape kept = shape;
  std::vector<Indices> offsets(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    offsets[axis] = axes[axis] == name ? indices : span_of(0, shape[axis]);
    for (std::int64_t& offset : offsets[axis]) offset *= stride;
    kept[axis] = std::ssize(offsets[axis]);
  }
  return {kept, sums(offsets)};
}

Indices span_of(std::int64_t begin, std::int64_t end) {
  Indices indices(std::max<std::int64_t>(end - begin, 0));
  std::iota(indices.begin(), indices.end(), begin);
  return indices;
}

}  // namespace gradgate::intent
