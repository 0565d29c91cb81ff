#include "adapters/libtorch/dispatch/strays.h"

#include <utility>
#include <vector>

namespace gradgate::libtorch {
namespace {

/// A member made as a view of a parameter, such as its transpose, still points at the memory from before.
at::Tensor rebased(const at::Tensor& tensor) {
  if (!tensor.is_view() || !tensor.has_storage()) return tensor;
  const at::Tensor base(tensor._base());
  if (base.is_alias_of(tensor) || base.is_complex() != tensor.is_complex()) return tensor;
  return (tensor.requires_grad() ? base : base.detach())
      .as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

}  // namespace

void with_strays_placed(const Placement& placement, const OperatorCall& call, c10::function_ref<void()> run) {
  if ((!placement.float64 && placement.device.is_cpu()) || call.traits.mixes_freely) return run();

  // Work that is wholly on the CPU stays there: the layer may have asked for that.
  bool on_device = false;
  bool on_host = false;
  bool narrow = false;
  bool misplaced = false;
  const auto arguments = call.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      misplaced = misplaced || (call.traits.arguments[i].host_only && !tensor.is_cpu());
      (tensor.is_cpu() ? on_host : on_device) = true;
      narrow = narrow || placement.type_for(tensor.scalar_type()) != tensor.scalar_type();
    });
  }
  if (!narrow && !misplaced && !(on_device && on_host)) return run();

  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& traits = call.traits.arguments[i];
    replace_tensors(arguments[i], [&](const at::Tensor& tensor) {
      if (traits.host_only) return tensor.cpu();
      // Every device takes a single number from the host.
      const bool move = on_device && (tensor.dim() > 0 || traits.written);
      auto placed = rebased(tensor).to(move ? placement.device : tensor.device(),
                                       placement.type_for(tensor.scalar_type()));
      if (traits.written && !placed.is_same(tensor)) written.emplace_back(tensor, placed);
      return placed;
    });
  }
  run();
  for (const auto& [original, placed] : written) {
    if (original.sizes() != placed.sizes()) original.resize_(placed.sizes());
    original.copy_(placed);
  }
}

}  // namespace gradgate::libtorch
