// Selecting and placing elements by index, and embeddings.
#include <ATen/ExpandUtils.h>

#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

/// The index that selects the slices `index` of `self` along `dim` whole.
Tensor slices(const Tensor& self, std::int64_t dim, const Tensor& index) {
  TORCH_CHECK(index.dim() <= 1, "an index of slices must be a vector, not of shape ", index.sizes());
  if (self.dim() == 0) return index.reshape({});
  Ints sizes = self.sizes().vec();
  sizes[at::maybe_wrap_dim(dim, self.dim())] = index.numel();
  return along(index, dim, self.dim()).expand(sizes);
}

Tensor scattered(const Tensor& self, std::int64_t dim, const Tensor& index, const Value& source, Op op) {
  const Tensor values = source.tensor.defined()
                            ? source.tensor
                            : at::scalar_tensor(source.number, self.options()).expand_as(index);
  return scatter_into(self.clone(), dim, index, values, op);
}

Tensor scatter_reduce(const Tensor& self, std::int64_t dim, const Tensor& index, const Tensor& source,
                      const std::string& reduction, bool include_self) {
  static const std::map<std::string, Op> folds{
      {"sum", Op::add}, {"mean", Op::add}, {"prod", Op::mul}, {"amax", Op::maximum}, {"amin", Op::minimum}};
  if (!self.is_floating_point() || !folds.contains(reduction)) throw Declined();
  const Op op = folds.at(reduction);
  const Tensor start =
      include_self ? self : scattered(self, dim, index, double{engines::real_identity(op)}, Op::copy);
  Tensor result = scattered(start, dim, index, source, op);
  if (reduction != "mean") return result;
  return result / scattered(at::full_like(self, include_self), dim, index, 1, Op::add).clamp_min(1);
}

Tensor wrap_negative(const Tensor& index, std::int64_t size) {
  return choose(index < 0, index + size, index);
}

Tensor fill_slices(const Tensor& self, std::int64_t dim, const Tensor& index, const Value& value) {
  const Tensor places = slices(self, dim, wrap_negative(index, self.dim() == 0 ? 1 : self.size(dim)));
  return scattered(self, dim, places, value.tensor.defined() ? Value(value.tensor.expand_as(places)) : value,
                   Op::copy);
}

/// How many of the sorted `bounds` lie before each value; rows of bounds go with rows of values.
Tensor count_bounds_before(const Tensor& bounds, const Tensor& values, bool as_int32, bool right) {
  constexpr std::int64_t most_comparisons = 1 << 24;
  if (values.numel() * bounds.size(-1) > most_comparisons) throw Declined();
  const Tensor row = bounds.dim() == 1 ? bounds : bounds.unsqueeze(-2);
  const Tensor after = right ? row > values.unsqueeze(-1) : row >= values.unsqueeze(-1);
  return (~after).sum(-1, false, as_int32 ? at::kInt : at::kLong);
}

/// The row-major positions of the elements that are not zero. Only their number is read by the host.
Tensor nonzero_positions(const Tensor& self) {
  const Tensor chosen = self.flatten() != 0;
  const std::int64_t count = chosen.sum().item<std::int64_t>();
  // All the others land in one extra place.
  const Tensor places = choose(chosen, chosen.cumsum(0) - 1, count);
  const Tensor found = at::empty({count + 1}, places.options());
  return scatter_into(found, 0, places, positions(self.numel(), self), Op::copy).narrow(0, 0, count);
}

Tensor nonzero_coordinates(const Tensor& self) {
  Tensor rest = nonzero_positions(self);
  Tensor coordinates = at::empty({rest.numel(), self.dim()}, rest.options());
  for (std::int64_t axis = self.dim() - 1; axis >= 0; --axis) {
    map_into(coordinates.select(1, axis), Op::fmod, rest, self.size(axis));
    rest = map(Op::quotient, rest, self.size(axis));
  }
  return coordinates;
}

/// Advanced indexing, recast as one index into the first axis of a matrix.
class AdvancedIndex {
 public:
  AdvancedIndex(const Tensor& self, const Tensors& indices) {
    std::int64_t axis = 0;
    for (const Tensor& index : indices) {
      if (!index.defined()) {
        ++axis;
      } else if (index.scalar_type() == at::kBool || index.scalar_type() == at::kByte) {
        TORCH_CHECK_INDEX(
            axis + index.dim() <= self.dim() && self.sizes().slice(axis, index.dim()) == index.sizes(),
            "a mask of shape ", index.sizes(), " does not match a tensor of shape ", self.sizes());
        for (const Tensor& coordinate : nonzero_coordinates(index.to(self.device())).unbind(1))
          add(self, axis++, coordinate);
      } else {
        add(self, axis++, index.to(self.device(), at::kLong));
      }
    }
    if (axes_.empty()) throw Declined();
    moved_ = self.movedim(axes_, axes(0, axes_.size()));
    rest_ = moved_.sizes().slice(axes_.size()).vec();
  }

  Tensor take() const {
    const Tensor rows = matrix(moved_).index_select(0, rows_.flatten());
    return rows.view(concat(rows_.sizes(), rest_)).movedim(axes(0, rows_.dim()), result_axes()).contiguous();
  }

  void put(const Tensor& values, Op op) const {
    const Tensor shape = at::empty({}, moved_.options()).expand(concat(rows_.sizes(), rest_));
    const Tensor wide =
        values.to(moved_.device()).expand_as(shape.movedim(axes(0, rows_.dim()), result_axes()));
    const Tensor target = matrix(moved_);
    const Tensor source =
        wide.movedim(result_axes(), axes(0, rows_.dim())).reshape({rows_.numel(), target.size(1)});
    scatter_into(target, 0, slices(target, 0, rows_.flatten()), source, op);
    if (!target.is_alias_of(moved_)) moved_.copy_(target.view(moved_.sizes()));
  }

 private:
  void add(const Tensor& self, std::int64_t axis, const Tensor& index) {
    const std::int64_t size = self.size(axis);
    const Tensor wrapped = wrap_negative(index, size);
    // An index past its own axis must not pass for one into the next row.
    rows_ = axes_.empty()
                ? wrapped
                : choose((wrapped < 0) | (wrapped >= size), -1, map(Op::mul_add, rows_, size, wrapped));
    axes_.push_back(axis);
  }

  Tensor matrix(const Tensor& moved) const {
    return moved.reshape(
        {c10::multiply_integers(moved.sizes().slice(0, axes_.size())), c10::multiply_integers(rest_)});
  }

  /// The index's axes replace the indexed ones if those are adjacent, and come first otherwise.
  Ints result_axes() const {
    const std::int64_t first = axes_.back() - axes_.front() + 1 == std::ssize(axes_) ? axes_.front() : 0;
    return axes(first, first + rows_.dim());
  }

  Ints axes_;
  Ints rest_;
  Tensor moved_;
  Tensor rows_;
};

Tensor embedding_backward(const Tensor& grad, const Tensor& indices, std::int64_t rows,
                          std::int64_t padding_row, bool scale_by_frequency) {
  const Tensor flat = indices.flatten();
  Tensor sums = at::zeros({rows, grad.size(-1)}, grad.options());
  scatter_into(sums, 0, slices(sums, 0, flat), grad.reshape({flat.numel(), grad.size(-1)}), Op::add);
  if (padding_row >= 0) sums[padding_row].zero_();
  if (!scale_by_frequency) return sums;
  return sums / scattered(at::zeros({rows}, grad.options()), 0, flat, 1, Op::add).clamp_min(1).unsqueeze(1);
}

Tensor embedding_renorm(const Tensor& weight, const Tensor& indices, double max_norm, double order) {
  const Tensor flat = wrap_negative(indices.flatten(), weight.size(0));
  const Tensor rows = weight.index_select(0, flat);
  const Tensor norms = rows.norm(order, 1, true);
  const Tensor scaled = choose(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows);
  return scatter_into(weight, 0, slices(weight, 0, flat), scaled, Op::copy);
}

/// The largest of each column in each bag, or 0. The first of several that tie gets all of the gradient.
Tensor largest_in_bags(const Tensor& rows, const Tensor& bag, const Tensor& empty) {
  const Tensor values = rows.detach();
  const Tensor places = slices(rows, 0, bag);
  const Tensor largest = empty.scatter_reduce(0, places, values, "amax", false).gather(0, places);
  const std::int64_t none = rows.size(0);
  const Tensor candidates = choose((values == largest) | values.isnan(), positions({none, 1}, rows), none);
  const Tensor first = scattered(at::full_like(empty, none, at::kLong), 0, places, candidates, Op::minimum);
  return at::cat({rows, empty.narrow(0, 0, 1)}).gather(0, first);
}

Tensors embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                      bool scale_by_frequency, std::int64_t mode, Unused, const Tensor& sample_weights,
                      bool ends_with_total, std::int64_t padding_row) {
  constexpr std::array reductions{"sum", "mean"};
  const std::int64_t bags = offsets.numel() - (ends_with_total ? 1 : 0);
  Tensor bag = (positions({indices.numel(), 1}, indices) >= offsets).sum(1) - 1;
  // Padding goes to an extra bag, which is dropped.
  if (padding_row >= 0) bag = bag.masked_fill(indices == padding_row, bags);
  Tensor rows = at::embedding(weight, indices, padding_row, scale_by_frequency);
  if (sample_weights.defined()) rows = rows * sample_weights.unsqueeze(1);
  const Tensor empty = at::zeros({bags + 1, weight.size(1)}, weight.options());
  const Tensor pooled = mode < std::ssize(reductions)
                            ? empty.scatter_reduce(0, slices(rows, 0, bag), rows, reductions.at(mode), false)
                            : largest_in_bags(rows, bag, empty);
  // The other results serve only LibTorch's own backward.
  return {pooled.narrow(0, 0, bags), bag, offsets.new_empty({0}), offsets.new_empty({0})};
}

void define_scatters() {
  for (const auto& [name, op] :
       {std::pair{"scatter.src", Op::copy}, {"scatter.value", Op::copy}, {"scatter_add", Op::add}}) {
    define(name, [op](const Tensor& self, std::int64_t dim, const Tensor& index, const Value& source) {
      return scattered(self, dim, index, source, op);
    });
  }
  define("scatter_reduce.two", scatter_reduce);
  define("index_add", [](const Tensor& self, std::int64_t dim, const Tensor& index, const Tensor& source,
                         const Scalar& alpha) {
    return scattered(self, dim, slices(self, dim, index), alpha.equal(1) ? source : source * alpha, Op::add);
  });
  define("index_copy", [](const Tensor& self, std::int64_t dim, const Tensor& index, const Tensor& source) {
    return scattered(self, dim, slices(self, dim, index), source, Op::copy);
  });
  define("index_fill.int_Scalar", fill_slices);
  define("index_fill.int_Tensor", fill_slices);
  define("_index_put_impl_",
         [](const Tensor& self, const Tensors& indices, const Tensor& values, bool accumulate) {
           AdvancedIndex(self, indices).put(values, accumulate ? Op::add : Op::copy);
           return self;
         });
  define("masked_scatter_", [](const Tensor& self, const Tensor& mask, const Tensor& source) {
    const Tensor places = nonzero_positions(mask.expand_as(self));
    return self.copy_(scattered(self.flatten(), 0, places, source.flatten(), Op::copy).view(self.sizes()));
  });
}

}  // namespace

void define_indexing() {
  define("gather", gather_along);
  define("index_select", [](const Tensor& self, std::int64_t dim, const Tensor& index) {
    return gather_along(self, dim, slices(self, dim, index));
  });
  define("index.Tensor",
         [](const Tensor& self, const Tensors& indices) { return AdvancedIndex(self, indices).take(); });
  define("nonzero", nonzero_coordinates);
  define("masked_select", [](const Tensor& self, const Tensor& mask) {
    const Tensors both = at::broadcast_tensors({self, mask});
    return gather_along(both[0].flatten(), 0, nonzero_positions(both[1]));
  });
  define("bucketize.Tensor", [](const Tensor& values, const Tensor& bounds, bool as_int32, bool right) {
    return count_bounds_before(bounds, values, as_int32, right);
  });
  define("repeat_interleave.Tensor", [](const Tensor& repeats) {
    const Tensor places = positions(repeats.sum().item<std::int64_t>(), repeats);
    return count_bounds_before(repeats.cumsum(0), places, repeats.scalar_type() == at::kInt, true);
  });
  define_scatters();
  define("embedding_dense_backward", embedding_backward);
  define("embedding_renorm_", embedding_renorm);
  compose("_embedding_bag", embedding_bag);
  compose("_embedding_bag_forward_only", embedding_bag);
}

}  // namespace gradgate::bridge
