#include "engines/bridge/windows.h"

#include "engines/bridge/primitives.h"

namespace gradgate::bridge {

Ints per_axis(const Ints& values, std::int64_t rank) {
  TORCH_CHECK(values.size() == 1 || std::ssize(values) == rank, "expected 1 or ", rank, " sizes, not ",
              values);
  return values.size() == 1 ? Ints(rank, values[0]) : values;
}

Windows::Windows(at::IntArrayRef image_sizes, const Ints& kernel_sizes, const Ints& strides,
                 const Ints& paddings, const Ints& dilations, bool ceil_mode)
    : image(image_sizes.vec()),
      kernel(per_axis(kernel_sizes, rank())),
      stride(strides.empty() ? kernel : per_axis(strides, rank())),
      padding(per_axis(paddings, rank())),
      dilation(per_axis(dilations, rank())) {
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t step = stride[axis];
    const std::int64_t room = image[axis] + 2 * padding[axis] - span(axis) + (ceil_mode ? step - 1 : 0);
    TORCH_CHECK(step > 0 && kernel[axis] > 0 && dilation[axis] > 0 && room >= 0, "a kernel of ", kernel,
                " with stride ", stride, " does not fit an image of ", image);
    // Rounding up never adds a window that starts past the image.
    const bool starts_outside = ceil_mode && room / step * step >= image[axis] + padding[axis];
    counts.push_back(room / step + (starts_outside ? 0 : 1));
  }
}

Ints Windows::padded() const {
  Ints sizes;
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    sizes.push_back(std::max(padding[axis] + image[axis], (counts[axis] - 1) * stride[axis] + span(axis)));
  }
  return sizes;
}

Tensor Windows::slide(const Tensor& padded_tensor) const {
  const std::int64_t first = padded_tensor.dim() - rank();
  Tensor windows = padded_tensor;
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    windows = windows.unfold(first + axis, span(axis), stride[axis]);
    if (dilation[axis] > 1) windows = windows.slice(-1, 0, std::nullopt, dilation[axis]);
    if (windows.size(first + axis) > counts[axis]) windows = windows.narrow(first + axis, 0, counts[axis]);
  }
  return windows;
}

Tensor Windows::unfold(const Tensor& tensor, const Scalar& fill) const {
  const Ints sizes = padded();
  if (sizes == image) return slide(tensor);
  Ints margins;
  for (std::int64_t axis = rank() - 1; axis >= 0; --axis) {
    margins.insert(margins.end(), {padding[axis], sizes[axis] - padding[axis] - image[axis]});
  }
  return slide(at::constant_pad_nd(tensor, margins, fill));
}

Tensor Windows::fold(const Tensor& windows) const {
  const Ints sizes = padded();
  const std::int64_t first = windows.dim() - 2 * rank();
  const Tensor values = windows.flatten(first);
  const Tensor places = slide(positions(sizes, windows)).flatten().expand_as(values);
  Tensor sums = at::zeros(concat(windows.sizes().slice(0, first), sizes), windows.options());
  scatter_into(sums.flatten(first), -1, places, values, Op::add);
  for (std::int64_t axis = 0; axis < rank(); ++axis)
    sums = sums.narrow(first + axis, padding[axis], image[axis]);
  return sums.contiguous();
}

}  // namespace gradgate::bridge
