// Second derivatives, and forward-mode derivatives.

#include <torch/csrc/autograd/autograd.h>

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

class GradientAsForward {
 public:
  GradientAsForward(LayerSubject& subject, Pass pass) : subject_(subject), first_order_(subject.program) {
    pass.autograd = true;
    const Tensors inputs = subject_.copy_inputs(pass);
    const auto& outputs = subject_.run_forward(pass, inputs);
    first_upstream_ = inputs.size();
    differentiated_ = subject_.slots().size();
    const LentGenerators generators(torch::kCPU, pass.seed);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const torch::Tensor& output = outputs[i].tensor;
      if (!output.requires_grad()) continue;
      const auto upstream = tensor_like(output, values_of(torch::randn(shape_of(output), torch::kFloat)));
      subject_.table().added.push_back(
          make_entry(c10::str("upstream", claiming_.size()), Role::input, upstream));
      claiming_.push_back(i);
    }
    if (claiming_.empty()) throw Unsupported("no output claims a gradient");
  }

  detail::NamedTensors operator()(const Tensors& given) const {
    const bool recording = torch::GradMode::is_enabled();
    const Tensors inputs = subject_.with_history(given);
    const torch::AutoGradMode autograd(true);
    const auto outputs = first_order_(inputs);
    Roots roots;
    for (std::size_t i = 0; i < claiming_.size(); ++i) {
      roots.outputs.push_back(outputs.at(claiming_[i]).tensor);
      roots.upstream.push_back(inputs.at(first_upstream_ + i));
    }
    Tensors leaves;
    std::vector<std::string> names;
    for (std::size_t slot = 0; slot < differentiated_; ++slot) {
      const SlotEntry& entry = subject_.table().at(slot);
      for (const auto& tensor : entry.tensors) {
        if (!entry.slot.differentiable() || !tensor.requires_grad()) continue;
        leaves.push_back(tensor);
        names.push_back("grad(" + entry.slot.name + ")");
      }
    }
    const Tensors found =
        torch::autograd::grad(roots.outputs, leaves, roots.upstream, /*retain_graph=*/recording,
                              /*create_graph=*/recording, /*allow_unused=*/true);
    detail::NamedTensors results;
    std::size_t first_tie = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (!found[i].defined()) continue;
      if (!results.empty() && results.back().name == names[i]) {
        results.back().tensor =
            results.back().tensor + as_seen_by(found[i].to_dense(), leaves[i], leaves[first_tie]);
      } else {
        first_tie = i;
        results.push_back({names[i], found[i].to_dense()});
      }
    }
    return results;
  }

 private:
  LayerSubject& subject_;
  Program first_order_;
  std::vector<std::size_t> claiming_;  ///< The outputs that have an upstream slot.
  std::size_t first_upstream_ = 0;     ///< Among the inputs.
  std::size_t differentiated_ = 0;     ///< The slots that come before the upstream ones.
};

/// Tensors hold tangents for as long as this lives.
class DualLevel {
 public:
  DualLevel() = default;
  DualLevel(const DualLevel&) = delete;
  DualLevel& operator=(const DualLevel&) = delete;
  ~DualLevel() { torch::autograd::forward_ad::exit_dual_level(index); }

  const std::uint64_t index = torch::autograd::forward_ad::enter_dual_level();
};

class DualNumbers final : public ForwardMode {
 public:
  explicit DualNumbers(LayerSubject& subject) : subject_(subject) {}

  std::vector<Values> jacobian_vector_product(const Pass& pass, std::span<const Values> tangents) override {
    return with_short_errors([&] {
      const DualLevel level;
      for (std::size_t slot = 0; slot < tangents.size(); ++slot) {
        if (tangents[slot].empty()) continue;
        const SlotEntry& entry = subject_.table().at(slot);
        for (const auto& tensor : entry.tensors) {
          tensor._set_fw_grad(as_seen_by(tensor_like(entry.tensor(), tangents[slot]), entry.tensor(), tensor),
                              level.index, /*is_inplace_op=*/false);
        }
      }
      std::vector<Values> changes;
      for (const auto& output : forward(pass)) {
        const torch::Tensor& change = output.tensor._fw_grad(level.index);
        changes.push_back(change.defined() ? values_of(change)
                                           : Values(element_count(shape_of(output.tensor))));
      }
      return changes;
    });
  }

 private:
  const detail::NamedTensors& forward(const Pass& pass) try {
    return subject_.run_forward(pass, subject_.copy_inputs(pass));
  } catch (const c10::Error& error) {
    // A custom Function in C++ cannot have a tangent rule.
    if (dynamic_cast<const c10::NotImplementedError*>(&error) == nullptr &&
        !is_raised_in(error, {"/autograd/custom_function.h"}))
      throw;
    throw Unsupported(error.msg().substr(0, error.msg().find('\n')));
  }

  LayerSubject& subject_;
};

}  // namespace

void run_as_gradients(LayerSubject& subject, const Pass& pass) {
  subject.program = GradientAsForward(subject, pass);
}

std::unique_ptr<ForwardMode> make_forward_mode(LayerSubject& subject) {
  return std::make_unique<DualNumbers>(subject);
}

}  // namespace gradgate::libtorch
