// Normalisation layers. Each also returns its mean and inverse deviation.
#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

struct Standardised {
  Tensor values;
  Tensor mean;
  Tensor variance;
  Tensor inverse_deviation;
};

Standardised standardise(const Tensor& x, const Ints& dims, double epsilon) {
  const Tensor mean = x.mean(dims, true);
  const Tensor centred = x - mean;
  const Tensor variance = centred.square().mean(dims, true);
  const Tensor inverse_deviation = (variance + epsilon).rsqrt();
  return {centred * inverse_deviation, mean, variance, inverse_deviation};
}

Tensor affine(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight.defined() && bias.defined()) return at::addcmul(bias, x, weight);
  if (weight.defined()) return x * weight;
  return bias.defined() ? x + bias : x;
}

Tensor channel_affine(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const auto per_channel = [&x](const Tensor& vector) {
    return vector.defined() ? along(vector, 1, x.dim()) : vector;
  };
  return affine(x, per_channel(weight), per_channel(bias));
}

Tensors layer_norm(const Tensor& x, const Ints& shape, const Tensor& weight, const Tensor& bias,
                   double epsilon) {
  const std::int64_t first = x.dim() - std::ssize(shape);
  TORCH_CHECK(first >= 0 && x.sizes().slice(first) == at::IntArrayRef(shape),
              "Given normalized_shape=", at::IntArrayRef(shape),
              ", expected an input that ends in it, but got ", x.sizes());
  const Standardised standard = standardise(x.contiguous(), axes(first, x.dim()), epsilon);
  return {affine(standard.values, weight, bias), standard.mean.detach(), standard.inverse_deviation.detach()};
}

Tensors group_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t batch,
                   std::int64_t channels, std::int64_t pixels, std::int64_t groups, double epsilon) {
  const Standardised standard =
      standardise(x.reshape({batch, groups, channels / groups * pixels}), {2}, epsilon);
  return {channel_affine(standard.values.reshape(x.sizes()), weight, bias), standard.mean.squeeze(2),
          standard.inverse_deviation.squeeze(2)};
}

/// Through .data(), as LibTorch's kernel moves no version counter either.
void update_running(const Tensor& running, const Tensor& batch, double momentum) {
  if (running.defined()) running.variable_data().mul_(1 - momentum).add_(batch.detach().flatten(), momentum);
}

Tensors batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                   const Tensor& running_variance, bool training, double momentum, double epsilon) {
  if (!training) {
    const Tensor inverse_deviation = along(running_variance + epsilon, 1, x.dim()).rsqrt();
    const Tensor values = (x - along(running_mean, 1, x.dim())) * inverse_deviation;
    return {channel_affine(values, weight, bias), x.new_empty({0}), x.new_empty({0})};
  }
  const Standardised standard = standardise(x, concat({0}, axes(2, x.dim())), epsilon);
  const double count = static_cast<double>(x.numel()) / x.size(1);
  update_running(running_mean, standard.mean, momentum);
  update_running(running_variance, standard.variance * (count / (count - 1)), momentum);
  return {channel_affine(standard.values, weight, bias), standard.mean.detach().flatten(),
          standard.inverse_deviation.detach().flatten()};
}

}  // namespace

void define_norms() {
  compose("native_layer_norm", layer_norm);
  compose("native_group_norm", group_norm);
  compose("native_batch_norm", batch_norm);
  compose("_weight_norm_interface", [](const Tensor& direction, const Tensor& gain, std::int64_t dim) {
    const Tensor norms = at::norm_except_dim(direction, 2, dim);
    return Tensors{direction * (gain / norms), norms.detach()};
  });
}

}  // namespace gradgate::bridge
