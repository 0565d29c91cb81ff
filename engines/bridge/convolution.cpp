// Convolutions of any rank, as one matmul for all groups: a row for each window,
// a column for each output channel.
#include "engines/bridge/counters.h"
#include "engines/bridge/primitives.h"
#include "engines/bridge/windows.h"
#include "engines/packs.h"

namespace gradgate::bridge {
namespace {

/// The plain convolution from images to features. A transposed one runs it backwards.
class Convolution {
 public:
  Convolution(Windows windows, const Tensor& weight, std::int64_t groups)
      : windows_(std::move(windows)), groups_(groups), weight_(weight) {}

  Tensor features(const Tensor& images, const Tensor& bias) const {
    const Tensor kernel =
        tensor_of(engines::transposed_kernel(view_of(grouped_weight().movedim(1, -1))), weight_.device());
    const Tensor addend = bias.defined() ? bias.reshape({groups_, 1, -1}) : bias;
    const Tensor rows =
        multiply_batches(window_rows(images), kernel.flatten(1, -2), addend, /*weights=*/true);
    const Ints sizes = concat({images.size(0), weight_.size(0)}, windows_.counts);
    return rows.unflatten(1, {images.size(0), -1}).permute({1, 0, 3, 2}).contiguous().view(sizes);
  }

  Tensor images(const Tensor& features) const {
    const Tensor rows =
        multiply_batches(feature_rows(features), grouped_weight().flatten(2), {}, /*weights=*/true);
    const Tensor windows =
        rows.view({groups_, features.size(0), c10::multiply_integers(windows_.counts), weight_.size(1), -1})
            .permute({1, 0, 3, 2, 4});
    return windows_.fold(
        windows.reshape(concat(concat({features.size(0), -1}, windows_.counts), windows_.kernel)));
  }

  Tensor weight_gradient(const Tensor& images, const Tensor& features) const {
    return multiply_batches(feature_rows(features).mT(), window_rows(images)).view(weight_.sizes());
  }

 private:
  Tensor grouped_weight() const { return weight_.unflatten(0, {groups_, -1}); }

  /// [group, batch × window, channel × kernel]
  Tensor window_rows(const Tensor& images) const {
    const std::int64_t rank = windows_.rank();
    const Tensor windows =
        windows_.unfold(images).unflatten(1, {groups_, -1}).transpose(0, 1).movedim(2, 2 + rank);
    return windows.reshape({groups_, -1, weight_.numel() / weight_.size(0)});
  }

  /// [group, batch × window, channel]
  Tensor feature_rows(const Tensor& features) const {
    return features.unflatten(1, {groups_, -1}).transpose(0, 1).movedim(2, -1).flatten(1, -2);
  }

  Windows windows_;
  std::int64_t groups_;
  Tensor weight_;
};

Convolution between(at::IntArrayRef image, at::IntArrayRef features, const Tensor& weight, const Ints& stride,
                    const Ints& padding, const Ints& dilation, std::int64_t groups) {
  Windows windows(image, weight.sizes().slice(2).vec(), stride, padding, dilation);
  // A transposed convolution's output padding may leave room for windows that it does not use.
  if (!features.empty()) windows.counts = features.vec();
  return {std::move(windows), weight, groups};
}

/// LibTorch has no CPU kernel under the names that it gives to a backend's convolution, so the fallback for
/// other dtypes than float32 is spelt out.
Tensors fall_back(const char* name, Tensors tensors, const std::function<Tensors(const Tensors&)>& on_cpu) {
  count_fallback(name);
  const TransferAccount account(&Counters::fallback_traffic);
  const c10::Device device = tensors[0].device();
  for (Tensor& tensor : tensors) tensor = tensor.defined() ? tensor.cpu() : tensor;
  Tensors results = on_cpu(tensors);
  for (Tensor& result : results) result = result.defined() ? result.to(device) : result;
  return results;
}

Tensor convolve(const Tensor& input, const Tensor& weight, const Tensor& bias, const Ints& stride,
                const Ints& padding, const Ints& dilation, bool transposed, const Ints& output_padding,
                std::int64_t groups) {
  if (weight.scalar_type() != at::kFloat) {
    return fall_back("aten::convolution", {input, weight, bias}, [&](const Tensors& host) {
      return Tensors{at::convolution(host[0], host[1], host[2], stride, padding, dilation, transposed,
                                     output_padding, groups)};
    })[0];
  }
  const at::IntArrayRef sizes = input.sizes().slice(2);
  if (!transposed) return between(sizes, {}, weight, stride, padding, dilation, groups).features(input, bias);
  Ints image;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    image.push_back((sizes[axis] - 1) * stride.at(axis) - 2 * padding.at(axis) +
                    dilation.at(axis) * (weight.size(axis + 2) - 1) + output_padding.at(axis) + 1);
  }
  const Tensor output = between(image, sizes, weight, stride, padding, dilation, groups).images(input);
  return bias.defined() ? output + along(bias, 1, output.dim()) : output;
}

Tensors convolve_backward(const Tensor& grad, const Tensor& input, const Tensor& weight, const Ints& stride,
                          const Ints& padding, const Ints& dilation, bool transposed,
                          const Ints& output_padding, std::int64_t groups, const std::vector<bool>& wanted) {
  if (weight.scalar_type() != at::kFloat) {
    return fall_back("aten::convolution_backward", {grad, input, weight}, [&](const Tensors& host) {
      const auto [to_input, to_weight, to_bias] =
          at::convolution_backward(host[0], host[1], host[2], grad.size(1), stride, padding, dilation,
                                   transposed, output_padding, groups, {wanted[0], wanted[1], wanted[2]});
      return Tensors{to_input, to_weight, to_bias};
    });
  }
  const Tensor& images = transposed ? grad : input;
  const Tensor& features = transposed ? input : grad;
  const Convolution convolution =
      between(images.sizes().slice(2), features.sizes().slice(2), weight, stride, padding, dilation, groups);
  Tensors grads(3);
  if (wanted[0]) grads[0] = transposed ? convolution.features(grad, {}) : convolution.images(grad);
  if (wanted[1]) grads[1] = convolution.weight_gradient(images, features);
  if (wanted[2]) grads[2] = grad.sum(concat({0}, axes(2, grad.dim())));
  return grads;
}

Tensor image_to_columns(const Tensor& self, const Ints& kernel, const Ints& dilation, const Ints& padding,
                        const Ints& stride) {
  const Windows windows(self.sizes().slice(self.dim() - 2), kernel, stride, padding, dilation);
  return windows.unfold(self)
      .movedim({-2, -1}, {-4, -3})
      .clone(at::MemoryFormat::Contiguous)
      .flatten(-2)
      .flatten(-4, -2);
}

Tensor columns_to_image(const Tensor& self, const Ints& image, const Ints& kernel, const Ints& dilation,
                        const Ints& padding, const Ints& stride) {
  const Windows windows(image, kernel, stride, padding, dilation);
  const Tensor split = self.unflatten(-2, concat({-1}, windows.kernel)).unflatten(-1, windows.counts);
  return windows.fold(split.movedim({-4, -3}, {-2, -1}));
}

Tensor unfold_backward(const Tensor& grad, const Ints& sizes, std::int64_t dim, std::int64_t size,
                       std::int64_t step) {
  if (sizes.empty() || size == 0) throw Declined();
  const std::int64_t axis = at::maybe_wrap_dim(dim, sizes.size());
  return Windows(sizes[axis], {size}, {step}, {0}, {1}).fold(grad.movedim(axis, -2)).movedim(-1, axis);
}

}  // namespace

void define_convolutions() {
  define("convolution_overrideable", convolve, Kind::any_dtype);
  define("convolution_backward_overrideable", convolve_backward, Kind::any_dtype);
  define("im2col", image_to_columns);
  define("col2im", columns_to_image);
  define("unfold_backward", unfold_backward);
}

}  // namespace gradgate::bridge
