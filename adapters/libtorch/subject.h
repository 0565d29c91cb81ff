// A torch::nn::Module as a Subject.
#pragma once

#include <gradgate/detail/description.h>

#include <functional>
#include <memory>
#include <vector>

#include "adapters/aten/resident.h"
#include "adapters/libtorch/abilities/abilities.h"
#include "adapters/libtorch/dispatch/cuts.h"
#include "adapters/libtorch/dispatch/interception.h"
#include "adapters/libtorch/generators.h"
#include "adapters/libtorch/modes.h"
#include "adapters/libtorch/neighbours.h"
#include "adapters/libtorch/placement.h"
#include "adapters/libtorch/slot_table.h"
#include "harness/subject/subject.h"

namespace gradgate::libtorch {

using Tensors = std::vector<torch::Tensor>;

using Program = std::function<detail::NamedTensors(const Tensors& inputs)>;

/// Outputs, and the upstream gradients to differentiate them with.
struct Roots {
  Tensors outputs;
  Tensors upstream;
  bool retain = false;
};

class LayerSubject final : public aten::ResidentSubject {
 public:
  /// Places the module, which it takes over, and copies of the example's inputs.
  LayerSubject(detail::Description description, std::size_t example, const Placement& placement);

  std::vector<Slot> slots() override;
  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override;
  void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) override;
  Forward forward(const Pass& pass) override;
  void backward(std::span<const Values> upstream, const Backward& options) override;
  bool has_gradient(std::size_t slot) override;
  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override;
  void drop_gradients() override { run_backward({}, false); }
  void variant(std::string_view name, const Pass& pass) override;
  void replace_input(std::size_t slot, const Shape& shape, std::span<const double> values) override;
  bool has_tape() override { return true; }
  std::vector<Shared> overwritten() override { return watch_.end(); }
  std::vector<Output> intermediates(const Pass& pass) override { return record_intermediates(*this, pass); }
  void flush_caches() override;
  void hold_constant(std::size_t slot) override;
  std::optional<Mode> mode() override;
  Declarations declarations() override;
  bool has_layouts() override { return true; }
  std::vector<std::string> layer_classes() override;

  Cloning* cloning() override { return abilities_.cloning.get(); }
  Saving* saving() override { return abilities_.saving.get(); }
  Surface* surface() override { return abilities_.surface.get(); }
  HiddenState* hidden_state() override { return abilities_.hidden_state.get(); }
  Stages* stages() override { return abilities_.stages.get(); }
  OperatorAudit* operator_audit() override { return abilities_.operator_audit.get(); }
  Metering* metering() override { return abilities_.metering.get(); }
  ForwardMode* forward_mode() override { return abilities_.forward_mode.get(); }

  // What the abilities are built from. Forward and backward each have two steps, so that the adapter's own
  // copies can be told from the layer's work. These steps let LibTorch's exceptions through.

  Tensors copy_inputs(const Pass& pass);
  /// These copies if autograd is on, and else new ones that lead back to the input slots.
  Tensors with_history(const Tensors& copies) {
    return torch::GradMode::is_enabled() ? copies : copy_inputs({});
  }
  const detail::NamedTensors& run_forward(const Pass& pass, const Tensors& inputs,
                                          Observer* observer = nullptr);
  Roots make_roots(std::span<const Values> upstream, Layout layout) const;
  void run_backward(const Roots& roots, bool accumulate, Observer* observer = nullptr);

  /// Computes the outputs from copies of the inputs, under an Interception. An ability may replace it.
  Program program;

  /// The same case around another module, with copies of the present inputs.
  std::unique_ptr<LayerSubject> with_module(std::shared_ptr<torch::nn::Module> module);

  /// For a program that watches the operators itself, so that no ability can.
  void hide_operators() { abilities_ = {.forward_mode = std::move(abilities_.forward_mode)}; }

  /// Whether the case is a free function, whose module is only a stand-in.
  bool is_function() const;
  torch::nn::Module& module() const { return *description_.module; }
  const detail::Description& description() const { return description_; }
  const detail::Example& example() const { return description_.examples[example_]; }
  const Placement& placement() const { return placement_; }
  SlotTable& table() { return table_; }
  /// Of the last forward.
  const Footprint& footprint() const { return footprint_; }
  const detail::NamedTensors& outputs() const { return outputs_; }

 private:
  std::optional<MutableNumbers> memory(std::size_t slot, Use use) override;
  std::optional<aten::Resident> resident(std::size_t slot, bool gradient) override;
  const torch::Tensor& gradient_of(std::size_t slot);
  void clear_gradients();
  void begin_watch(const Roots& roots);

  detail::Description description_;
  std::size_t example_;
  Placement placement_;
  Modes modes_;
  SlotTable table_;
  Footprint footprint_;
  detail::NamedTensors outputs_;
  LentGenerators::State generators_after_forward_;
  Abilities abilities_;
  Cuts cuts_;

  /// A forward that waits for its backward while a later one runs.
  struct Waiting {
    detail::NamedTensors outputs;
    Tensors inputs;
    LentGenerators::State generators;
  };
  std::optional<Waiting> waiting_;
  Tensors inputs_;  ///< The copies that the last forward got.
  Watch watch_;
};

}  // namespace gradgate::libtorch
