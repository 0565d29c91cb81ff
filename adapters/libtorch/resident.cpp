#include "adapters/libtorch/resident.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/placement.h"

namespace gradgate::libtorch {
namespace {

const at::Tensor& unwrap(const aten::Tensor& tensor) {
  return std::any_cast<const at::Tensor&>(tensor.handle());
}

struct ToValue {
  c10::IValue operator()(const aten::Tensor& tensor) const { return unwrap(tensor); }
  c10::IValue operator()(const auto& value) const { return value; }
};

class BoxedDispatcher final : public aten::Dispatcher {
 public:
  aten::Tensor call(const char* name, std::span<const aten::Argument> arguments) const override {
    const std::string text = name;
    const std::size_t dot = text.find('.');
    const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow(
        ("aten::" + text.substr(0, dot)).c_str(), dot == std::string::npos ? "" : name + dot + 1);
    torch::jit::Stack stack;
    for (const aten::Argument& argument : arguments) stack.push_back(std::visit(ToValue(), argument));
    while (stack.size() < op.schema().arguments().size())
      stack.push_back(op.schema().arguments()[stack.size()].default_value().value());
    with_short_errors([&] { op.callBoxed(stack); });
    return {*this, stack.front().toTensor()};
  }
  void read(const aten::Tensor& tensor, std::int64_t offset, std::span<double> values) const override {
    with_short_errors([&] { read_elements(unwrap(tensor), offset, values); });
  }
  void write(const aten::Tensor& tensor, std::span<const double> values) const override {
    with_short_errors([&] { write_elements(unwrap(tensor), 0, values); });
  }
};

const BoxedDispatcher dispatcher;

}  // namespace

std::optional<aten::Resident> resident_of(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.layout() != at::kStrided || tensor.is_neg()) return std::nullopt;
  const bool real = has_derivative(tensor.scalar_type()) && !tensor.is_complex();
  const bool bundled = tensor.is_privateuseone() && c10::get_privateuse1_backend() == "gradgate";
  if (bundled ? tensor.scalar_type() != at::kFloat : !(tensor.is_cuda() && real)) return std::nullopt;
  return aten::Resident{{dispatcher, tensor.variable_data()},
                        {tensor.device().str(), !bundled},
                        dtype_of(tensor),
                        tensor.is_contiguous()};
}

}  // namespace gradgate::libtorch
