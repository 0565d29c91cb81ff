// The losses that LibTorch does not itself compose from other operators.
#include "engines/bridge/counters.h"
#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

Tensor reduced(const Tensor& losses, std::int64_t reduction) {
  if (reduction == at::Reduction::None) return losses;
  return reduction == at::Reduction::Mean ? losses.mean() : losses.sum();
}

/// Half the square up to `delta`, and a straight line from there.
Tensor huber(const Tensor& error, double delta) {
  const Tensor near = error.detach().clamp(-delta, delta);
  return at::where(error.abs() < delta, 0.5 * error.square(), near * (error - 0.5 * near));
}

Tensor weighted(const Tensor& losses, const Tensor& weight) {
  return weight.defined() ? losses * weight : losses;
}

Tensor binary_cross_entropy(const Tensor& p, const Tensor& target, const Tensor& weight,
                            std::int64_t reduction) {
  constexpr double least_log = -100;
  TORCH_CHECK(((p >= 0) & (p <= 1)).all().item<bool>(), "all elements of input should be between 0 and 1");
  TORCH_CHECK(((target >= 0) & (target <= 1)).all().item<bool>(),
              "all elements of target should be between 0 and 1");
  const Tensor losses =
      (target - 1) * (-p).log1p().clamp_min(least_log) - target * p.log().clamp_min(least_log);
  return reduced(weighted(losses, weight), reduction);
}

Tensor binary_cross_entropy_backward(const Tensor& grad, const Tensor& p, const Tensor& target,
                                     const Tensor& weight, std::int64_t reduction) {
  constexpr double least_variance = 1e-12;
  const Tensor slopes = weighted(grad * (p - target) / ((1 - p) * p).clamp_min(least_variance), weight);
  return reduction == at::Reduction::Mean ? slopes / p.numel() : slopes;
}

/// Returns the loss and the total weight. The classes are on axis 1, or on the only one.
Tensors negative_log_likelihood(const Tensor& log_p, const Tensor& target, const Tensor& class_weights,
                                std::int64_t reduction, std::int64_t ignored_class) {
  const std::int64_t axis = log_p.dim() == 1 ? 0 : 1;
  const Tensor labels = axis == 0 ? target.reshape({}) : target;
  const Tensor ignored = labels == ignored_class;
  const Tensor classes = labels.to(at::kLong).masked_fill(ignored, 0);
  const Tensor chosen = log_p.gather(axis, classes.unsqueeze(axis)).squeeze(axis);
  TORCH_CHECK(chosen.numel() * log_p.size(axis) == log_p.numel(), "targets of shape ", target.sizes(),
              " do not match an input of shape ", log_p.sizes());
  const Tensor weights = class_weights.defined() ? class_weights.index({classes}).masked_fill(ignored, 0)
                                                 : (~ignored).to(log_p.scalar_type());
  const Tensor losses = -chosen.masked_fill(ignored, 0) * weights;
  const Tensor total_weight = weights.sum().detach();
  if (reduction == at::Reduction::Mean) return {losses.sum() / total_weight, total_weight};
  return {reduced(losses, reduction), total_weight};
}

Tensor multi_margin(const Tensor& scores, const Tensor& target, double power, double margin,
                    const Tensor& class_weights, std::int64_t reduction) {
  const Tensor rows = at::atleast_2d(scores);
  const Tensor classes = target.reshape({rows.size(0), 1});
  const Tensor shortfalls = (margin - rows.gather(1, classes) + rows).relu().pow(power);
  const Tensor of_others = shortfalls.masked_fill(positions(rows.size(1), rows) == classes, 0).mean(1);
  const Tensor losses =
      class_weights.defined() ? of_others * class_weights.index_select(0, classes.flatten()) : of_others;
  return reduced(losses.reshape(target.sizes()), reduction);
}

/// Each row of `target` lists classes up to its first -1. Returns the loss, and which classes are listed.
Tensors multilabel_margin(const Tensor& scores, const Tensor& target, std::int64_t reduction) {
  const Tensor rows = at::atleast_2d(scores);
  const Tensor labels = target.reshape(rows.sizes());
  const Tensor ended = (labels < 0).cumsum(1) > 0;
  const Tensor classes = labels.masked_fill(ended, 0);
  const Tensor listed = at::zeros_like(labels).scatter_add(1, classes, (~ended).to(at::kLong)) > 0;
  const Tensor shortfalls = (1 - rows.gather(1, classes).unsqueeze(2) + rows.unsqueeze(1)).relu();
  const Tensor losses =
      shortfalls.masked_fill(ended.unsqueeze(2) | listed.unsqueeze(1), 0).sum({1, 2}) / rows.size(1);
  return {reduced(scores.dim() < 2 ? losses.squeeze(0) : losses, reduction),
          listed.to(scores.scalar_type()).reshape(target.sizes())};
}

/// CTC falls back, so its lengths are wanted on the host, and moving them is traffic of that fallback.
Tensor ctc_with_tensor_lengths(const Tensor& log_p, const Tensor& targets, const Tensor& input_lengths,
                               const Tensor& target_lengths, std::int64_t blank, std::int64_t reduction,
                               bool zero_infinity) {
  const TransferAccount account(&Counters::fallback_traffic);
  const auto listed = [](const Tensor& lengths) {
    const Tensor on_host = lengths.to(at::kCPU, at::kLong).contiguous();
    return Ints(on_host.data_ptr<std::int64_t>(), on_host.data_ptr<std::int64_t>() + on_host.numel());
  };
  return at::ctc_loss(log_p, targets, listed(input_lengths), listed(target_lengths), blank, reduction,
                      zero_infinity);
}

}  // namespace

void define_losses() {
  compose("ctc_loss.Tensor", ctc_with_tensor_lengths);
  compose("mse_loss", [](const Tensor& x, const Tensor& target, std::int64_t reduction) {
    return reduced((x - target).square(), reduction);
  });
  compose("huber_loss", [](const Tensor& x, const Tensor& target, std::int64_t reduction, double delta) {
    return reduced(huber(x - target, delta), reduction);
  });
  compose("smooth_l1_loss", [](const Tensor& x, const Tensor& target, std::int64_t reduction, double beta) {
    return reduced(beta > 0 ? huber(x - target, beta) / beta : (x - target).abs(), reduction);
  });
  define("binary_cross_entropy", binary_cross_entropy);
  define("binary_cross_entropy_backward", binary_cross_entropy_backward);
  compose("nll_loss_forward", negative_log_likelihood);
  compose("nll_loss2d_forward", negative_log_likelihood);
  compose("multi_margin_loss", multi_margin);
  compose("multilabel_margin_loss_forward", multilabel_margin);
}

}  // namespace gradgate::bridge
