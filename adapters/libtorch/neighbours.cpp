#include "adapters/libtorch/neighbours.h"

#include <ATen/autocast_mode.h>

#include <algorithm>

#include "adapters/libtorch/elements.h"
#include "harness/subject/numbers.h"

namespace gradgate::libtorch {

bool same_bits(const torch::Tensor& one, const torch::Tensor& other) {
  return one.sizes() == other.sizes() && gradgate::same_bits(values_of(one), values_of(other));
}

void Watch::add(const Shared& shared, const torch::Tensor& tensor) {
  if (tensor.defined() && tensor.layout() == torch::kStrided)
    watched_.push_back({shared, tensor, tensor.detach().clone()});
}

void Watch::add_gradient_of(const std::string& name, const torch::Tensor& tensor) {
  if (!tensor.requires_grad()) return;
  const auto keep = [this, name](const torch::Tensor& gradient) {
    add({Shared::As::returned_gradient, name}, gradient);
  };
  hooks_.emplace_back(tensor, tensor.register_hook(keep));
}

void Watch::stop_hooks() {
  for (const auto& [tensor, place] : std::exchange(hooks_, {})) tensor.remove_hook(place);
}

std::vector<Shared> Watch::end() {
  std::vector<Shared> changed;
  for (const Watched& each : std::exchange(watched_, {})) {
    if (!same_bits(each.tensor, each.before)) changed.push_back(each.shared);
  }
  return changed;
}

WithoutGradient::WithoutGradient(std::vector<torch::Tensor> tensors) : tensors_(std::move(tensors)) {
  std::erase_if(tensors_, [](const torch::Tensor& tensor) { return !tensor.requires_grad(); });
  for (const auto& tensor : tensors_) tensor.set_requires_grad(false);
}

WithoutGradient::~WithoutGradient() {
  for (const auto& tensor : tensors_) tensor.set_requires_grad(true);
}

void Inspector::observe(const OperatorCall& call, c10::function_ref<void()> run) {
  ++cost.operators;
  torch::Tensor cut;
  if (call.traits.name == "aten::detach" && torch::GradMode::is_enabled())
    cut = call.arguments()[0].toTensor();
  run();
  if (cut.defined() && cut.requires_grad()) {
    traits.detaches = {"the forward"};
    if (undo_detaches) call.results()[0] = cut;
  }
  for (const auto& result : call.results()) {
    for_each_tensor(result, [&](const torch::Tensor& tensor) {
      if (tensor.layout() == torch::kStrided && !tensor.is_view()) cost.bytes += tensor.nbytes();
      if (!has_derivative(tensor.scalar_type())) return;
      traits.narrowest = coarser(traits.narrowest, dtype_of(tensor));
      if (at::autocast::is_autocast_available(tensor.device().type()) &&
          at::autocast::is_autocast_enabled(tensor.device().type()))
        traits.granted = coarser(traits.granted, dtype_of(tensor));
    });
  }
}

}  // namespace gradgate::libtorch
