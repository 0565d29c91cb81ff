#include <gradgate/lazy.h>

#include <cmath>
#include <stdexcept>

namespace gradgate {
namespace {

/// Initialises as LibTorch's own Linear and Conv2d do.
void resolve_affine(const torch::Tensor& weight, const torch::Tensor& bias, torch::IntArrayRef shape) {
  const double bound = 1 / std::sqrt(std::max<double>(1, c10::multiply_integers(shape.slice(1))));
  const auto uniform = [bound](torch::Tensor& tensor) { tensor.uniform_(-bound, bound); };
  resolve(weight, shape, uniform);
  resolve(bias, shape.front(), uniform);
}

}  // namespace

torch::Tensor unresolved() { return torch::empty({0}); }

bool is_unresolved(const torch::Tensor& tensor) { return tensor.dim() == 1 && tensor.size(0) == 0; }

void resolve(const torch::Tensor& tensor, torch::IntArrayRef shape,
             const std::function<void(torch::Tensor&)>& initialise) {
  if (tensor.sizes() == shape) return;
  if (!is_unresolved(tensor)) {
    throw std::invalid_argument(c10::str("this input needs a lazy tensor of shape ", shape,
                                         ", but an earlier input or a checkpoint settled it as ",
                                         tensor.sizes()));
  }
  const torch::NoGradGuard no_grad;
  auto values = torch::zeros(shape, tensor.options());
  initialise(values);
  tensor.set_data(values);
}

LazyLinearImpl::LazyLinearImpl(std::int64_t out_features) : out_features(out_features) { reset(); }

void LazyLinearImpl::reset() {
  weight = register_parameter("weight", unresolved());
  bias = register_parameter("bias", unresolved());
}

torch::Tensor LazyLinearImpl::forward(const torch::Tensor& input) {
  resolve_affine(weight, bias, {out_features, input.size(-1)});
  return torch::linear(input, weight, bias);
}

LazyConv2dImpl::LazyConv2dImpl(const LazyConv2dOptions& options) : options(options) { reset(); }

void LazyConv2dImpl::reset() {
  weight = register_parameter("weight", unresolved());
  bias = register_parameter("bias", unresolved());
}

torch::Tensor LazyConv2dImpl::forward(const torch::Tensor& input) {
  const std::int64_t channels = input.size(-3);
  if (options.groups < 1 || channels % options.groups != 0 || options.out_channels % options.groups != 0) {
    throw std::invalid_argument(c10::str("LazyConv2d: ", options.groups, " groups do not divide ", channels,
                                         " input and ", options.out_channels, " output channels"));
  }
  resolve_affine(weight, bias,
                 {options.out_channels, channels / options.groups, options.kernel_size, options.kernel_size});
  return torch::conv2d(input, weight, bias, options.stride, options.padding, /*dilation=*/1, options.groups);
}

}  // namespace gradgate
