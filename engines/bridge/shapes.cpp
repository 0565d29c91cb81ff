// Joining and rearranging tensors, and making sequences.
#include <ATen/native/TypeProperties.h>

#include <cmath>

#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

Tensor join(const Tensors& all, std::int64_t dim) {
  TORCH_CHECK(!all.empty(), "cat expects a non-empty list of tensors");
  const at::ScalarType dtype = at::native::result_type(all);
  // For old code's sake, an empty vector may be joined with any shape.
  Tensors parts;
  std::ranges::copy_if(all, std::back_inserter(parts),
                       [](const Tensor& part) { return part.dim() != 1 || part.numel() > 0; });
  if (parts.empty()) return new_tensor(all[0].device(), dtype, {0});
  Ints sizes = parts[0].sizes().vec();
  const std::int64_t axis = at::maybe_wrap_dim(dim, parts[0].dim(), /*wrap_scalar=*/false);
  sizes[axis] = 0;
  for (const Tensor& part : parts) sizes[axis] += part.size(axis);
  Tensor joined = new_tensor(parts[0].device(), dtype, sizes);
  std::int64_t begin = 0;
  for (const Tensor& part : parts) {
    const Tensor place = joined.narrow(axis, begin, part.size(axis));
    TORCH_CHECK(place.sizes() == part.sizes(), "Sizes of tensors must match except in dimension ", axis, ": ",
                parts[0].sizes(), " and ", part.sizes());
    map_into(place, Op::copy, part);
    begin += part.size(axis);
  }
  return joined;
}

Tensor flip(const Tensor& self, const Ints& dims) {
  if (dims.empty() || self.dim() == 0) return self.clone();
  Tensor flipped = self;
  for (const std::int64_t dim : dims)
    flipped = flipped.index_select(dim, self.size(dim) - 1 - positions(self.size(dim), self));
  return flipped;
}

Tensor rotate(const Tensor& self, const Ints& shifts, const Ints& dims) {
  if (self.numel() == 0) return self.clone();
  if (dims.empty()) return rotate(self.flatten(), shifts, {0}).view(self.sizes());
  TORCH_CHECK(shifts.size() == dims.size(), "shifts and dimensions must align");
  Tensor rolled = self;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t size = self.size(dims[i]);
    const std::int64_t cut = (size - shifts[i] % size) % size;
    rolled = join({rolled.slice(dims[i], cut), rolled.slice(dims[i], 0, cut)}, dims[i]);
  }
  return rolled;
}

/// Each element's column less its row.
Tensor diagonals(std::int64_t rows, std::int64_t columns, const Tensor& like) {
  return positions(columns, like) - positions({rows, 1}, like);
}

Tensor triangle(const Tensor& self, std::int64_t diagonal, bool upper) {
  const Tensor offsets = diagonals(self.size(-2), self.size(-1), self);
  return choose(upper ? offsets >= diagonal : offsets <= diagonal, self, Value()).contiguous();
}

Tensor fill_identity(std::int64_t rows, std::int64_t columns, const Tensor& out) {
  return map_into(out.resize_({rows, columns}), Op::eq, diagonals(rows, columns, out), 0);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, const Tensor& out) {
  const double count = std::ceil((end.toDouble() - start.toDouble()) / step.toDouble());
  TORCH_CHECK(std::isfinite(count) && count >= 0, "arange's step must be nonzero and lead from start to end");
  const bool whole = !out.is_floating_point();
  if (whole && (start.isFloatingPoint() || step.isFloatingPoint())) throw Declined();
  out.resize_({static_cast<std::int64_t>(count)});
  engines::Map sequence{Op::mul_add, view_of(out), {engines::Position(), step.toFloat(), start.toFloat()}};
  if (whole) sequence.in = {engines::Position(), step.toLong(), start.toLong()};
  buffer_of(out).engine().launch(sequence);
  return out;
}

/// Each half counts from its own end, so that both ends are exact.
Tensor linspace(double start, double end, std::int64_t steps, const Tensor& out) {
  if (!out.is_floating_point()) throw Declined();
  if (out.resize_({steps}).numel() == 1) return out.fill_(start);
  const double step = (end - start) / (steps - 1);
  const Tensor places = positions(steps, out, at::kFloat);
  return map_into(out, Op::where, places < steps / 2, map(Op::mul_add, places, step, start),
                  map(Op::mul_add, places - (steps - 1), step, end));
}

}  // namespace

void define_shapes() {
  define("cat", join);
  define("flip", flip);
  define("roll", rotate);
  define("tril", [](const Tensor& self, std::int64_t diagonal) { return triangle(self, diagonal, false); });
  define("triu", [](const Tensor& self, std::int64_t diagonal) { return triangle(self, diagonal, true); });
  define("channel_shuffle", [](const Tensor& self, std::int64_t groups) {
    return self.unflatten(1, {groups, -1})
        .transpose(1, 2)
        .clone(at::MemoryFormat::Contiguous)
        .view(self.sizes());
  });
  define("eye.m_out", fill_identity);
  define("eye.out", [](std::int64_t size, const Tensor& out) { return fill_identity(size, size, out); });
  define("arange.start_out", arange);
  define("linspace.out", linspace);
}

}  // namespace gradgate::bridge
