#include "adapters/libtorch/dispatch/draws.h"

#include <torch/torch.h>

#include "adapters/libtorch/dispatch/interception.h"

namespace gradgate::libtorch {
namespace {

c10::ScalarType narrowed(c10::ScalarType type) {
  if (!has_derivative(type)) return type;
  return c10::isComplexType(type) ? c10::kComplexFloat : c10::kFloat;
}

}  // namespace

void run_draw(const OperatorCall& call) {
  // What the layer would have got: that of its first tensor, unless it names a type or device.
  std::optional<c10::ScalarType> type;
  std::optional<c10::Device> device;
  at::Tensor destination;
  const auto arguments = call.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue& argument = arguments[i];
    if (argument.isTensor()) {
      const at::Tensor tensor = argument.toTensor();
      if (call.traits.arguments[i].written) destination = tensor;
      type = type.value_or(tensor.scalar_type());
      device = device.value_or(tensor.device());
      argument = call.traits.arguments[i].written
                     ? at::empty(tensor.sizes(), narrowed(tensor.scalar_type()))
                     : tensor.to(c10::kCPU, narrowed(tensor.scalar_type())).contiguous();
    } else if (call.traits.arguments[i].is_dtype && !argument.isNone()) {
      type = argument.toScalarType();
      argument = narrowed(*type);
    } else if (argument.isDevice()) {
      device = argument.toDevice();
      argument = c10::Device(c10::kCPU);
    }
  }
  {
    const DefaultType float32(c10::kFloat);
    call.op.callBoxed(&call.stack);
  }
  c10::IValue& result = call.results().front();
  const at::Tensor drawn = result.toTensor();
  if (destination.defined()) {
    if (destination.sizes() != drawn.sizes()) destination.resize_(drawn.sizes());
    result = destination.copy_(drawn);
  } else {
    result = drawn.to(device.value_or(c10::kCPU), has_derivative(drawn.scalar_type())
                                                      ? type.value_or(c10::get_default_dtype_as_scalartype())
                                                      : drawn.scalar_type());
  }
}

bool is_smooth_draw(std::string_view name) {
  return name == "aten::_standard_gamma" || name == "aten::_sample_dirichlet" ||
         name == "aten::rrelu_with_noise" || name == "aten::rrelu_with_noise_";
}

void run_smooth_draw(const OperatorCall& call) {
  const auto arguments = call.arguments();
  const c10::Device device = arguments[0].toTensor().device();
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    replace_tensors(arguments[i], [&](const at::Tensor& tensor) {
      const at::Tensor copy = tensor.cpu().clone(c10::MemoryFormat::Contiguous);
      if (call.traits.arguments[i].written) written.emplace_back(tensor, copy);
      return copy;
    });
  }
  call.op.callBoxed(&call.stack);
  c10::IValue& result = call.results().front();
  const at::Tensor drawn = result.toTensor();
  result = drawn.to(device);
  for (const auto& [original, copy] : written) {
    original.copy_(copy);
    if (copy.is_same(drawn)) result = original;
  }
}

void run_unfused_dropout(const OperatorCall& call) {
  const auto arguments = call.arguments();
  const at::Tensor input = arguments[0].toTensor();
  const bool train = arguments[2].toOptional<bool>().value_or(true);
  const double keep = train ? 1 - arguments[1].toDouble() : 1;
  const auto mask = train ? at::empty(input.sizes(), input.options()).bernoulli_(keep) : at::ones_like(input);
  torch::jit::drop(call.stack, arguments.size());
  torch::jit::push(call.stack, input * (keep == 0 ? mask : mask / keep), mask.ne(0));
}

}  // namespace gradgate::libtorch
