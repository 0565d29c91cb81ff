// Sliding windows over the last axes of a tensor, which convolutions and pools are made of.
#pragma once

#include "engines/bridge/operators.h"

namespace gradgate::bridge {

class Windows {
 public:
  /// Each list has an entry for every one of the `image` axes, or one for all.
  /// An empty stride is the kernel's size.
  Windows(at::IntArrayRef image, const Ints& kernel, const Ints& stride, const Ints& padding,
          const Ints& dilation, bool ceil_mode = false);

  /// How many windows there are along each axis.
  Ints counts;
  Ints image;
  Ints kernel;
  Ints stride;
  Ints padding;
  Ints dilation;

  std::int64_t rank() const { return std::ssize(image); }

  /// [..., image] to [..., counts, kernel]: a view, unless it must be padded with `fill`. Differentiable.
  Tensor unfold(const Tensor& tensor, const Scalar& fill = 0) const;
  /// The adjoint: adds [..., counts, kernel] up into [..., image].
  Tensor fold(const Tensor& windows) const;

 private:
  std::int64_t span(std::int64_t axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  /// The image with as much padding as the windows reach.
  Ints padded() const;
  Tensor slide(const Tensor& padded_tensor) const;
};

/// Repeats a single entry `rank` times.
Ints per_axis(const Ints& values, std::int64_t rank);

}  // namespace gradgate::bridge
