// Records a forward with LibTorch's tracer, and replays it with its interpreter.

#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

class Tracing final : public Capturing {
 public:
  explicit Tracing(LayerSubject& subject) : subject_(subject) {}

  void capture(const Pass& pass, Capture what) override {
    if (what == Capture::forward_and_backward) throw Unsupported("LibTorch's tracer records only a forward");
    with_short_errors([&] {
      // Lazy tensors must exist before the trace, or it would record their initialisation.
      subject_.run_forward(pass, subject_.copy_inputs(pass));
      eager_ = std::exchange(subject_.program, [this](const Tensors& inputs) {
        return code_ ? replay(inputs) : record(inputs);
      });
      subject_.run_forward(pass, subject_.copy_inputs(pass));
    });
  }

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

std::unique_ptr<Capturing> make_capturing(LayerSubject& subject) {
  return std::make_unique<Tracing>(subject);
}

}  // namespace gradgate::libtorch
