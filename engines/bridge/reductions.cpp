// Sums, extremes, norms, running totals and sorting.
#include <cmath>

#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

using Dtype = std::optional<at::ScalarType>;

at::ScalarType sum_type(const Tensor& self, Dtype dtype) {
  const at::ScalarType type = dtype.value_or(self.is_floating_point() ? self.scalar_type() : at::kLong);
  if (!engine_type(type)) throw Declined();
  return type;
}

Tensor accumulate(Op op, const Tensor& self, at::IntArrayRef dims, bool keepdim, Dtype dtype) {
  const at::ScalarType type = sum_type(self, dtype);
  return reduce(op, dtype ? self.to(type) : self, dims, keepdim, type);
}

/// How many elements of `self` went into each of `result`.
double folded_count(const Tensor& self, const Tensor& result) {
  return result.numel() == 0 ? 0 : static_cast<double>(self.numel()) / result.numel();
}

Tensor average(const Tensor& self, const Ints& dims, bool keepdim, Dtype dtype) {
  const Tensor total = accumulate(Op::add, self, dims, keepdim, dtype);
  TORCH_CHECK(total.is_floating_point(), "mean() needs a floating dtype, not ", self.scalar_type());
  return map_into(total, Op::div, total, folded_count(self, total));
}

Tensors variance_and_mean(const Tensor& self, const Ints& dims, std::optional<double> correction,
                          bool keepdim) {
  const Tensor centre = average(self, dims, true, {});
  const Tensor deviation = self - centre;
  const Tensor squares = (deviation * deviation).sum(dims, keepdim);
  const double freedom = std::max(0.0, folded_count(self, squares) - correction.value_or(1));
  return {squares / freedom, centre.view(squares.sizes())};
}

Tensor vector_norm(const Tensor& self, std::optional<double> order, const Ints& dims, bool keepdim,
                   Dtype dtype) {
  const Tensor x = self.to(sum_type(self, dtype));
  const double p = order.value_or(2);
  if (p == 2) return (x * x).sum(dims, keepdim).sqrt();
  if (p == 0) return (x != 0).sum(dims, keepdim, x.scalar_type());
  if (std::isinf(p)) return p > 0 ? x.abs().amax(dims, keepdim) : x.abs().amin(dims, keepdim);
  return x.abs().pow(p).sum(dims, keepdim).pow(1 / p);
}

/// The extreme along `dim`, and the first place where it stands.
Tensors extreme_and_place(Op op, const Tensor& self, std::int64_t dim, bool keepdim) {
  if (self.dim() == 0) return {self.clone(), at::zeros_like(self, at::kLong)};
  const Tensor extreme = reduce(op, self, dim, true, self.scalar_type());
  const Tensor places = along(positions(self.size(dim), self), dim, self.dim());
  const Tensor candidates = choose((self == extreme) | self.isnan(), places, self.size(dim));
  return {keepdim ? extreme : extreme.squeeze(dim), candidates.amin(dim, keepdim)};
}

void define_extreme(const std::string& name, Op op) {
  define(name, [op](const Tensor& self) { return reduce(op, self, {}, false, self.scalar_type()); });
  define("a" + name, [op](const Tensor& self, const Ints& dims, bool keepdim) {
    return reduce(op, self, dims, keepdim, self.scalar_type());
  });
  define(name + ".dim", [op](const Tensor& self, std::int64_t dim, bool keepdim) {
    return extreme_and_place(op, self, dim, keepdim);
  });
  define("arg" + name, [op](const Tensor& self, std::optional<std::int64_t> dim, bool keepdim) {
    if (dim) return extreme_and_place(op, self, *dim, keepdim)[1];
    return extreme_and_place(op, self.flatten(), 0, false)[1].view(Ints(keepdim ? self.dim() : 0, 1));
  });
}

/// `any` is a sum of truths, and `all` their product.
void define_quantifier(const std::string& name, Op op) {
  const auto quantify = [op](const Tensor& self, at::IntArrayRef dims, bool keepdim) {
    const Tensor truth = reduce(op, self.to(at::kBool), dims, keepdim, at::kBool);
    return self.scalar_type() == at::kByte ? truth.to(at::kByte) : truth;
  };
  define(name, [quantify](const Tensor& self) { return quantify(self, {}, false); });
  define(name + ".dim", [quantify](const Tensor& self, std::int64_t dim, bool keepdim) {
    return quantify(self, dim, keepdim);
  });
}

void define_running(const std::string& name, Op op) {
  define(name, [op](const Tensor& self, std::int64_t dim, Dtype dtype) {
    const at::ScalarType type = sum_type(self, dtype);
    return scan(op, dtype ? self.to(type) : self, dim, type);
  });
}

/// Doubles the span of each partial result. That is kept as its largest term and the sum relative to it, so
/// that no exponential can overflow, and a large term rounds the result only once.
Tensor log_cumsum_exp(const Tensor& self, std::int64_t dim) {
  const Tensor peaks = self.clone(at::MemoryFormat::Contiguous);
  const Tensor sums = at::ones_like(peaks);
  const std::int64_t length = self.dim() == 0 ? 1 : self.size(dim);
  for (std::int64_t span = 1; span < length; span *= 2) {
    const Tensor peak = at::maximum(peaks.slice(dim, span), peaks.slice(dim, 0, length - span));
    const auto share = [&](std::int64_t begin) {
      const Tensor own = peaks.narrow(dim, begin, length - span);
      return sums.narrow(dim, begin, length - span) * choose(own == peak, 0.0, own - peak).exp();
    };
    sums.slice(dim, span).copy_(share(0) + share(span));
    peaks.slice(dim, span).copy_(peak);
  }
  return peaks + sums.log();
}

/// A stable sort: an element's place is the number of those that go before it. NaN is the largest.
Tensors sort_by_counting(const Tensor& self, std::int64_t dim, bool descending) {
  constexpr std::int64_t most_comparisons = 1 << 24;
  if (self.dim() == 0) return {self.clone(), at::zeros_like(self, at::kLong)};
  const std::int64_t length = self.size(dim);
  if (self.numel() * length > most_comparisons) throw Declined();
  const Tensor rows = self.transpose(dim, -1);
  const Tensor own = rows.unsqueeze(-1);
  const Tensor other = rows.unsqueeze(-2);
  const Tensor smaller = (other < own) | (own.isnan() & ~other.isnan());
  const Tensor other_first = descending ? smaller.mT() : smaller;
  const Tensor places = positions(length, self);
  const Tensor rank = choose(places < places.unsqueeze(1), ~other_first.mT(), other_first).sum(-1);
  const Tensor order = at::empty(self.sizes(), places.options());
  scatter_into(order.transpose(dim, -1), -1, rank, places.expand_as(rank), Op::copy);
  return {gather_along(self, dim, order), order};
}

Tensors top_k(const Tensor& self, std::int64_t k, std::int64_t dim, bool largest) {
  TORCH_CHECK(k >= 0 && k <= (self.dim() == 0 ? 1 : self.size(dim)), "selected index k out of range");
  Tensors sorted = sort_by_counting(self, dim, largest);
  if (self.dim() == 0) return sorted;
  return {sorted[0].narrow(dim, 0, k).contiguous(), sorted[1].narrow(dim, 0, k).contiguous()};
}

void define_statistics() {
  using Correction = std::optional<double>;
  define("mean.dim", average);
  define("mean", [](const Tensor& self, Dtype dtype) { return average(self, {}, false, dtype); });
  define("var_mean.correction", variance_and_mean);
  define("var.correction", [](const Tensor& self, const Ints& dims, Correction correction, bool keepdim) {
    return variance_and_mean(self, dims, correction, keepdim)[0];
  });
  define("std.correction", [](const Tensor& self, const Ints& dims, Correction correction, bool keepdim) {
    return variance_and_mean(self, dims, correction, keepdim)[0].sqrt();
  });
  define("std_mean.correction",
         [](const Tensor& self, const Ints& dims, Correction correction, bool keepdim) {
           const Tensors both = variance_and_mean(self, dims, correction, keepdim);
           return Tensors{both[0].sqrt(), both[1]};
         });
  define("linalg_vector_norm", vector_norm);
  define("norm.ScalarOpt_dim_dtype", vector_norm);
  define("norm.ScalarOpt_dim", [](const Tensor& self, std::optional<double> order, const Ints& dims,
                                  bool keepdim) { return vector_norm(self, order, dims, keepdim, {}); });
}

}  // namespace

void define_reductions() {
  define("sum.dim_IntList", [](const Tensor& self, const Ints& dims, bool keepdim, Dtype dtype) {
    return accumulate(Op::add, self, dims, keepdim, dtype);
  });
  define("prod", [](const Tensor& self, Dtype dtype) { return accumulate(Op::mul, self, {}, false, dtype); });
  define("prod.dim_int", [](const Tensor& self, std::int64_t dim, bool keepdim, Dtype dtype) {
    return accumulate(Op::mul, self, dim, keepdim, dtype);
  });
  define("count_nonzero.dim_IntList",
         [](const Tensor& self, const Ints& dims) { return (self != 0).sum(dims); });
  define("nansum", [](const Tensor& self, const Ints& dims, bool keepdim, Dtype dtype) {
    return accumulate(Op::add, self.masked_fill(self.isnan(), 0), dims, keepdim, dtype);
  });
  define("trace", [](const Tensor& self) { return self.diagonal().sum(); });
  define("equal", [](const Tensor& a, const Tensor& b) {
    return a.sizes() == b.sizes() && (a == b).all().item<bool>();
  });
  define("aminmax", [](const Tensor& self, std::optional<std::int64_t> dim, bool keepdim) {
    const Ints dims = dim ? Ints{*dim} : Ints();
    return Tensors{self.amin(dims, keepdim), self.amax(dims, keepdim)};
  });
  define_statistics();
  define_extreme("max", Op::maximum);
  define_extreme("min", Op::minimum);
  define_quantifier("any", Op::add);
  define_quantifier("all", Op::mul);
  define_running("cumsum", Op::add);
  define_running("cumprod", Op::mul);
  define("_logcumsumexp", log_cumsum_exp);
  define("sort.stable", [](const Tensor& self, Unused, std::int64_t dim, bool descending) {
    return sort_by_counting(self, dim, descending);
  });
  define("topk", top_k);
}

}  // namespace gradgate::bridge
