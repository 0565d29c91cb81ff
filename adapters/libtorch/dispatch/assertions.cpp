#include "adapters/libtorch/dispatch/assertions.h"

#include <torch/torch.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_set>

#include "adapters/libtorch/dispatch/operator_call.h"

namespace gradgate::libtorch {
namespace {

bool lies_within(const at::Tensor& tensor, double least, double greatest) {
  const at::Tensor values = tensor.detach().to(c10::kCPU, c10::kDouble);
  return (values.ge(least) & values.le(greatest)).all().item<bool>();
}

bool are_indices(const at::Tensor& tensor, std::int64_t length, bool from_the_end = false) {
  return lies_within(tensor, from_the_end ? -1.0 * length : 0, length - 1.0);
}

bool are_indices(const c10::IValue& list, at::IntArrayRef lengths) {
  std::size_t axis = 0;
  for (const c10::IValue& item : list.toListRef()) {
    const at::Tensor index = item.isTensor() ? item.toTensor() : at::Tensor();
    const bool mask = index.defined() && (index.dtype() == c10::kBool || index.dtype() == c10::kByte);
    if (index.defined() && !mask && axis < lengths.size() && !are_indices(index, lengths[axis], true))
      return false;
    axis += mask ? index.dim() : 1;
  }
  return true;
}

/// False also for some values that the host accepts.
bool is_surely_safe(const OperatorCall& call) {
  const auto arguments = call.arguments();
  if (arguments.empty() || !arguments[0].isTensor() || !arguments[0].toTensor().defined()) return true;
  const at::Tensor& self = arguments[0].toTensor();
  std::string_view name = call.traits.name;
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto argument = [&](const char* called) {
    const auto place = call.op.schema().argumentIndexWithName(called);
    return place ? arguments[*place] : c10::IValue();
  };
  if (name == "aten::one_hot") {
    const std::int64_t classes = arguments[1].toInt();
    return lies_within(self, 0, classes < 0 ? INFINITY : classes - 1.0);
  }
  if (name == "aten::binary_cross_entropy")
    return lies_within(self, 0, 1) && lies_within(arguments[1].toTensor(), 0, 1);
  if (self.dim() == 0) return true;
  if (name == "aten::embedding" || name == "aten::embedding_bag")
    return are_indices(arguments[1].toTensor(), self.size(0));
  if (name == "aten::index" || name == "aten::index_put") return are_indices(arguments[1], self.sizes());
  if (name == "aten::take" || name == "aten::put")
    return are_indices(arguments[1].toTensor(), self.numel(), true);
  if (const c10::IValue ignored = argument("ignore_index"), target = argument("target");
      ignored.isInt() && target.isTensor() && !target.toTensor().is_floating_point()) {
    const at::Tensor labels = target.toTensor().cpu();
    return are_indices(labels.masked_select(labels != ignored.toInt()), self.size(self.dim() > 1 ? 1 : 0));
  }
  // gather, scatter, index_select, index_add and their like.
  const c10::IValue axis = argument("dim");
  const c10::IValue index = argument("index");
  return !axis.isInt() || !index.isTensor() || are_indices(index.toTensor(), self.size(axis.toInt()));
}

std::unordered_set<c10::Device>& watched() {
  static std::unordered_set<c10::Device> devices;
  return devices;
}

bool fails(c10::Device device) {
  try {
    at::zeros({1}, c10::kFloat).to(device).cpu();
    return false;
  } catch (const std::exception&) {
    return true;
  }
}

}  // namespace

void try_on_host(const OperatorCall& call) {
  const torch::NoGradGuard no_grad;
  if (is_surely_safe(call)) return;
  torch::jit::Stack copies(call.arguments().begin(), call.arguments().end());
  for (c10::IValue& copy : copies) {
    replace_tensors(copy, [](const at::Tensor& tensor) { return tensor.detach().cpu().clone(); });
  }
  call.op.callBoxed(&copies);
}

void watch_device(c10::Device device) {
  if (!device.is_cpu()) watched().insert(device);
}

std::optional<c10::Device> lost_device() {
  // The first try may only collect an error that an earlier kernel left pending.
  const auto lost = std::ranges::find_if(
      watched(), [](c10::Device device) { return std::ranges::all_of(std::array{device, device}, fails); });
  return lost == watched().end() ? std::nullopt : std::optional(*lost);
}

}  // namespace gradgate::libtorch
