// Pools over the last two or three axes; LibTorch lifts those over one axis to two.
#include <limits>

#include "engines/bridge/primitives.h"
#include "engines/bridge/windows.h"
#include "harness/base/phrase.h"

namespace gradgate::bridge {
namespace {

at::IntArrayRef image_of(const Tensor& self, std::int64_t rank) {
  TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2, "a pool over ", rank,
              " axes cannot take shape ", self.sizes());
  return self.sizes().slice(self.dim() - rank);
}

/// Each window's maximum, and the first place in the image where it stands. `values` is [..., counts,
/// kernel], and `places` [counts, kernel].
Tensors take_maxima(const Tensor& self, std::int64_t rank, const Tensor& values, const Tensor& places) {
  const Ints kernel_axes = axes(-rank, 0);
  const Tensor is_maximum = (values == values.amax(kernel_axes, true)) | values.isnan();
  const Tensor chosen = choose(is_maximum, places, self.numel()).amin(kernel_axes).contiguous();
  return {self.flatten(-rank).gather(-1, chosen.flatten(-rank)).view(chosen.sizes()), chosen};
}

Tensors max_pool(const Tensor& self, const Windows& windows) {
  const Tensor values = windows.unfold(self.detach(), -std::numeric_limits<double>::infinity());
  return take_maxima(self, windows.rank(), values,
                     windows.unfold(positions(windows.image, self), self.numel()));
}

Tensor average_pool(const Tensor& self, const Windows& windows, bool count_padding,
                    std::optional<std::int64_t> divisor) {
  const Ints kernel_axes = axes(-windows.rank(), 0);
  const Tensor sums = windows.unfold(self).sum(kernel_axes);
  if (divisor) return (sums / *divisor).to(self.scalar_type());
  // What rounding up adds beyond the padding never counts.
  Windows counted = windows;
  for (std::int64_t axis = 0; count_padding && axis < windows.rank(); ++axis) {
    counted.image[axis] += 2 * std::exchange(counted.padding[axis], 0);
  }
  return (sums / counted.unfold(at::ones(counted.image, self.options())).sum(kernel_axes))
      .to(self.scalar_type());
}

/// The windows of an adaptive pool along one axis, as [count, longest]. A shorter one repeats its last place.
struct AdaptiveWindows {
  Tensor places;
  Tensor repeated;
  Tensor lengths;

  AdaptiveWindows(std::int64_t size, std::int64_t count, const Tensor& like) {
    const Tensor window = positions({count, 1}, like);
    const Tensor begin = map(Op::quotient, window * size, count);
    const Tensor end = map(Op::quotient, window * size + (size + count - 1), count);
    const Tensor unbounded = begin + positions(count == 0 ? 1 : size / count + 2, like);
    places = at::minimum(unbounded, end - 1);
    repeated = unbounded >= end;
    lengths = (end - begin).squeeze(1);
  }

  /// Replaces `axis`, which is negative, by the windows, and adds their elements as a last axis.
  Tensor unfold(const Tensor& self, std::int64_t axis) const {
    return self.index_select(axis, places.flatten()).unflatten(axis, places.sizes()).movedim(axis, -1);
  }
};

Tensor adaptive_average_pool(const Tensor& self, const Ints& counts) {
  Tensor pooled = self;
  for (std::int64_t axis = -std::ssize(counts); axis < 0; ++axis) {
    const AdaptiveWindows windows(self.size(axis), counts.end()[axis], self);
    const Tensor rows = windows.unfold(pooled.transpose(axis, -1), -1).masked_fill(windows.repeated, 0);
    pooled = (rows.sum(-1) / windows.lengths).transpose(axis, -1);
  }
  return pooled.contiguous();
}

Tensors adaptive_max_pool(const Tensor& self, const Ints& counts) {
  const std::int64_t rank = std::ssize(counts);
  const at::IntArrayRef image = image_of(self, rank);
  Tensor places = positions(image, self);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    // Each step adds an axis at the end, so the next one of the image is as far from the end as this was.
    places = AdaptiveWindows(image[axis], counts[axis], self).unfold(places, -rank);
  }
  const Tensor values =
      self.detach().flatten(-rank).index_select(-1, places.flatten()).unflatten(-1, places.sizes());
  return take_maxima(self, rank, values, places);
}

Tensor max_unpool(const Tensor& self, const Tensor& places, const Ints& image) {
  const std::int64_t rank = std::ssize(image);
  Tensor spread = at::zeros(concat(self.sizes().slice(0, self.dim() - rank), image), self.options());
  scatter_into(spread.flatten(-rank), -1, places.flatten(-rank), self.flatten(-rank), Op::copy);
  return spread;
}

}  // namespace

void define_pooling() {
  for (const std::int64_t rank : {2, 3}) {
    compose(phrase("max_pool{}d_with_indices", rank), [rank](const Tensor& self, const Ints& kernel,
                                                             const Ints& stride, const Ints& padding,
                                                             const Ints& dilation, bool ceil_mode) {
      return max_pool(self, Windows(image_of(self, rank), kernel, stride, padding, dilation, ceil_mode));
    });
    compose(phrase("avg_pool{}d", rank), [rank](const Tensor& self, const Ints& kernel, const Ints& stride,
                                                const Ints& padding, bool ceil_mode, bool count_padding,
                                                std::optional<std::int64_t> divisor) {
      return average_pool(self, Windows(image_of(self, rank), kernel, stride, padding, {1}, ceil_mode),
                          count_padding, divisor);
    });
    compose(phrase("_adaptive_avg_pool{}d", rank), adaptive_average_pool);
    compose(phrase("adaptive_max_pool{}d", rank), adaptive_max_pool);
    define(phrase("max_unpool{}d", rank), max_unpool);
  }
}

}  // namespace gradgate::bridge
