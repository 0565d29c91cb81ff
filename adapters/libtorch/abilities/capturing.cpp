// Records a forward with LibTorch's tracer, and replays it with its interpreter.

#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

class Tracing {
 public:
  explicit Tracing(LayerSubject& subject) : subject_(subject), eager_(subject.program) {}

  detail::NamedTensors operator()(const Tensors& inputs) { return code_ ? replay(inputs) : record(inputs); }

 private:
  /// The tracer knows tensors by identity, so the module's own can stand as arguments of the record.
  torch::jit::Stack arguments(const Tensors& inputs) const {
    torch::jit::Stack stack(inputs.begin(), inputs.end());
    for (const auto& state : registered_tensors(subject_.module())) {
      stack.insert(stack.end(), state.tensors.begin(), state.tensors.end());
    }
    return stack;
  }

  detail::NamedTensors record(const Tensors& inputs) {
    detail::NamedTensors outputs;
    const auto traced = [&](const torch::jit::Stack&) {
      outputs = eager_(inputs);
      torch::jit::Stack results;
      for (const auto& output : outputs) results.emplace_back(output.tensor);
      return results;
    };
    const auto no_name = [](const torch::Tensor&) { return std::string(); };
    const auto state = torch::jit::tracer::trace(arguments(inputs), traced, no_name, /*strict=*/false).first;
    code_.emplace(state->graph, "captured");
    for (const auto& output : outputs) names_.push_back(output.name);
    return outputs;
  }

  detail::NamedTensors replay(const Tensors& inputs) const {
    torch::jit::Stack stack = arguments(inputs);
    torch::jit::InterpreterState(*code_).run(stack);
    detail::NamedTensors outputs;
    for (std::size_t i = 0; i < names_.size(); ++i) outputs.push_back({names_[i], stack.at(i).toTensor()});
    return outputs;
  }

  LayerSubject& subject_;
  Program eager_;
  std::optional<torch::jit::Code> code_;
  std::vector<std::string> names_;
};

}  // namespace

void run_traced(LayerSubject& subject, const Pass& pass) {
  // Lazy tensors must exist before the trace, or it would record their initialisation.
  subject.run_forward(pass, subject.copy_inputs(pass));
  subject.program = Tracing(subject);
  subject.run_forward(pass, subject.copy_inputs(pass));
}

}  // namespace gradgate::libtorch
