#include "adapters/libtorch/abilities/tapping.h"

#include <algorithm>
#include <cmath>

#include "adapters/libtorch/class_name.h"
#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

/// The median, because masks and zeros would mislead a mean.
double typical_magnitude(const at::Tensor& tensor) {
  Values sizes = values_of(tensor);
  std::erase_if(sizes, [](double value) { return value == 0 || !std::isfinite(value); });
  if (sizes.empty()) return 1;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle, {}, [](double value) { return std::abs(value); });
  return std::abs(*middle);
}

/// A parameter, or a view of one, has a slot of its own.
bool is_intermediate(const at::Tensor& tensor) {
  return tensor.requires_grad() && tensor.layout() == at::kStrided && !tensor.is_leaf() &&
         !(tensor.is_view() && tensor._base().is_leaf());
}

}  // namespace

std::string custom_node_name(const torch::autograd::Node& node) {
  constexpr std::string_view wrapper = "torch::autograd::CppNode<";
  const std::string name = class_name(node);
  if (name.starts_with(wrapper)) {
    return name.substr(wrapper.size(), name.find_last_not_of(' ', name.size() - 2) + 1 - wrapper.size()) +
           "Backward";
  }
  return name.starts_with("torch::") ? "" : name;
}

void Tapping::begin_forward() {
  next_ = 0;
  seen_.clear();
}

void Tapping::end_discovery() {
  discovering_ = false;
  tap_of_memory_.clear();
  for (Tap& each : taps) each.before = each.after = each.at_use = {};
}

Tap* Tapping::next_tap(const at::Tensor& tensor, Tap::Side side, const std::string& operator_name) {
  if (discovering_) {
    const auto zeros = torch::zeros(tensor.sizes(), tensor.options()).set_requires_grad(true);
    return &taps.emplace_back(
        Tap{side, zeros, typical_magnitude(tensor), calls_, operator_name, {}, edge_of(tensor)});
  }
  const std::size_t place = next_++;
  if (place >= taps.size()) return nullptr;
  Tap& known = taps[place];
  const bool fits = known.zeros.defined() && known.zeros.sizes() == tensor.sizes() &&
                    known.zeros.dtype() == tensor.dtype() && known.zeros.device() == tensor.device();
  return fits ? &known : nullptr;
}

at::Tensor Tapping::tap(const at::Tensor& tensor, Tap::Side side, const std::string& operator_name) {
  if (!is_intermediate(tensor)) return tensor;
  Tap* const added = next_tap(tensor, side, operator_name);
  if (added == nullptr) return tensor;
  auto tapped = tensor + added->zeros;
  if (!discovering_) return tapped;
  added->after = edge_of(tapped);
  if (side == Tap::Side::made) tap_of_memory_[memory_identity(tapped)] = {taps.size() - 1, tapped};
  return tapped;
}

/// One custom Function reads the result of another, and the graph between them is already fixed. So the zeros
/// are added in place, and a hook takes the gradient.
void Tapping::tap_between_functions(const at::Tensor& tensor) {
  if (tensor.is_view() || custom_node_name(*tensor.grad_fn()).empty()) return;
  Tap* const added = next_tap(tensor, Tap::Side::made, {});
  if (added == nullptr) return;
  added->after = added->before;
  tensor.variable_data().add_(added->zeros);
  tensor.register_hook([zeros = added->zeros](const at::Tensor& gradient) {
    if (gradient.defined()) zeros.mutable_grad() = gradient.detach().clone();
  });
}

void Tapping::note_untapped_use(const at::Tensor& tensor, const std::string& operator_name) {
  const auto found = tap_of_memory_.find(memory_identity(tensor));
  if (found == tap_of_memory_.end()) return;
  Tap& used = taps[found->second.first];
  used.untapped_use = operator_name;
  used.at_use = edge_of(tensor);
}

void Tapping::observe(const OperatorCall& call, c10::function_ref<void()> run) {
  const auto& traits = call.traits;
  const bool recording = torch::GradMode::is_enabled();
  const bool computes = traits.kind == OperatorKind::compute || traits.kind == OperatorKind::composite;
  const bool reads = computes || traits.kind == OperatorKind::in_place;
  const bool cuts = !recording || !traits.returns_tensors || traits.name == "aten::detach";
  ++calls_;
  const auto arguments = call.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    replace_tensors(arguments[i], [&](const at::Tensor& tensor) {
      if (!is_intermediate(tensor)) return tensor;
      if (seen_.insert(edge_of(tensor)).second && !recording) tap_between_functions(tensor);
      if (!cuts && !traits.arguments[i].written)
        return reads ? tap(tensor, Tap::Side::read, traits.name) : tensor;
      note_untapped_use(tensor, recording ? traits.name : traits.name + " with autograd off");
      return tensor;
    });
  }
  run();
  if (cuts || !computes) return;
  for (auto& result : call.results()) {
    replace_tensors(result,
                    [&](const at::Tensor& tensor) { return tap(tensor, Tap::Side::made, traits.name); });
  }
}

}  // namespace gradgate::libtorch
