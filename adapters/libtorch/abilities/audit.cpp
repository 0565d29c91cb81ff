// Repeats each operator in float64 on the CPU.

#include <algorithm>
#include <cmath>

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"

namespace gradgate::libtorch {
namespace {

const Placement reference{c10::kCPU, /*float64=*/true};

/// Infinite if only one side is not finite somewhere.
double relative_error(const Values& found, const Values& expected) {
  double difference = 0;
  double magnitude = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::isfinite(expected[i])) magnitude = std::max(magnitude, std::abs(expected[i]));
    if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
    if (!std::isfinite(found[i] - expected[i])) return INFINITY;
    difference = std::max(difference, std::abs(found[i] - expected[i]));
  }
  return difference == 0 ? 0 : difference / magnitude;
}

/// Undefined results keep their places, so that those of two runs can be paired.
Tensors tensors_in(std::span<const c10::IValue> results) {
  Tensors tensors;
  for (const auto& result : results) {
    if (result.isTensor()) tensors.push_back(result.toTensor());
    if (result.isTensorList()) std::ranges::copy(result.toTensorVector(), std::back_inserter(tensors));
  }
  return tensors;
}

/// Empty for an operator that exists only on devices.
Tensors reference_results(const OperatorCall& call) {
  const torch::NoGradGuard no_grad;
  const DefaultType float64(torch::kDouble);
  torch::jit::Stack stack(call.arguments().begin(), call.arguments().end());
  for (std::size_t i = 0; i < stack.size(); ++i) {
    replace_tensors(stack[i],
                    [](const torch::Tensor& tensor) { return reference.apply(tensor.cpu()).clone(); });
    if (stack[i].isDevice()) stack[i] = reference.device;
    if (call.traits.arguments[i].is_dtype && stack[i].isInt())
      stack[i] = reference.type_for(stack[i].toScalarType());
  }
  try {
    call.op.callBoxed(&stack);
  } catch (const c10::Error&) {
    return {};
  }
  return tensors_in(stack);
}

class Auditor final : public Observer {
 public:
  bool wants_primitives() const override { return true; }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    const auto& traits = call.traits;
    const bool uninitialised = traits.name.find("empty") != std::string::npos;
    if (traits.kind == OperatorKind::view || traits.kind == OperatorKind::draw || uninitialised) return run();
    const Tensors expected = reference_results(call);
    run();
    const Tensors found = tensors_in(call.results());
    std::optional<double> error;
    for (std::size_t i = 0; i < std::min(found.size(), expected.size()); ++i) {
      if (!found[i].defined() || !expected[i].defined() || found[i].sizes() != expected[i].sizes()) continue;
      if (!has_derivative(found[i].scalar_type())) continue;
      error = std::max(error.value_or(0), relative_error(values_of(found[i]), values_of(expected[i])));
    }
    if (error) errors.push_back({traits.name, backward, *error});
  }

  bool backward = false;
  std::vector<OperatorError> errors;
};

class ReferenceAudit final : public OperatorAudit {
 public:
  explicit ReferenceAudit(LayerSubject& subject) : subject_(subject) {}

  std::vector<OperatorError> audit_operators(const Pass& pass, std::span<const Values> upstream) override {
    return with_short_errors([&] {
      Auditor auditor;
      subject_.run_forward(pass, subject_.copy_inputs(pass), &auditor);
      auditor.backward = true;
      subject_.run_backward(subject_.make_roots(upstream, Layout::contiguous), /*accumulate=*/false,
                            &auditor);
      return std::move(auditor.errors);
    });
  }

 private:
  LayerSubject& subject_;
};

}  // namespace

std::unique_ptr<OperatorAudit> make_operator_audit(LayerSubject& subject) {
  return std::make_unique<ReferenceAudit>(subject);
}

}  // namespace gradgate::libtorch
