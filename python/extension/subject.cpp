#include "python/extension/subject.h"

#include <pybind11/stl.h>

#include <array>
#include <string>
#include <utility>

#include "python/extension/arrays.h"
#include "python/extension/records.h"
#include "python/extension/slot_access.h"
#include "python/extension/trainer.h"

namespace gradgate::python {
namespace {

std::string_view name_of(Layout layout) {
  constexpr std::array names{"contiguous", "strided", "permuted", "broadcast"};
  return names.at(static_cast<std::size_t>(layout));
}

/// Passes each call to the method of the same name. Python lists the abilities that it really has.
class PythonSubject final : public SlotAccess,
                            Cloning,
                            Saving,
                            Surface,
                            HiddenState,
                            Stages,
                            OperatorAudit,
                            Metering,
                            ForwardMode,
                            Sharding {
 public:
  explicit PythonSubject(py::object subject) : SlotAccess(std::move(subject)) {}
  ~PythonSubject() override {
    try {
      subject_.attr("close")();
    } catch (py::error_already_set& error) {
      error.discard_as_unraisable(subject_);
    }
  }

  std::vector<Slot> slots() override { return each(call("slots"), to_slot); }

  Forward forward(const Pass& pass) override { return to_forward(call("forward", Pass(pass))); }
  void backward(std::span<const Values> upstream, const Backward& options) override {
    if (options.watch || options.retain || options.change_outputs)
      call("prepare_backward", options.watch, options.retain, options.change_outputs);
    call("backward", views_of(upstream), name_of(options.upstream), options.accumulate);
  }
  void replace_input(std::size_t slot, const Shape& shape, std::span<const double> values) override {
    call("replace_input", slot, shape, view_of(values));
  }
  bool has_tape() override { return abilities_.contains("tape"); }
  std::vector<Shared> overwritten() override { return each(call("overwritten"), to_shared); }
  std::vector<Finding> audit_custom_operators(const Pass& pass) override {
    return each(call("audit_custom_operators", Pass(pass)), to_operator_finding);
  }
  std::vector<Output> intermediates(const Pass& pass) override {
    return to_forward(call("intermediates", Pass(pass))).outputs;
  }
  bool has_gradient(std::size_t slot) override { return call("has_gradient", slot).cast<bool>(); }
  void drop_gradients() override { call("drop_gradients"); }

  void variant(std::string_view name, const Pass& pass) override {
    if (!call("variant", name, Pass(pass)).cast<bool>()) Subject::variant(name, pass);
  }
  void flush_caches() override { call("flush_caches"); }
  void hold_constant(std::size_t slot) override { call("hold_constant", slot); }
  std::optional<Mode> mode() override {
    const py::object name = call("mode");
    if (name.is_none()) return std::nullopt;
    return name.cast<std::string>() == to_string(Mode::train) ? Mode::train : Mode::eval;
  }
  Declarations declarations() override { return to_declarations(call("declarations")); }
  bool has_layouts() override { return abilities_.contains("layouts"); }
  std::vector<std::string> layer_classes() override {
    return call("layer_classes").cast<std::vector<std::string>>();
  }

  Cloning* cloning() override { return offer<Cloning>("cloning"); }
  Saving* saving() override { return offer<Saving>("saving"); }
  Surface* surface() override { return offer<Surface>("surface"); }
  HiddenState* hidden_state() override { return offer<HiddenState>("hidden_state"); }
  Stages* stages() override { return offer<Stages>("stages"); }
  OperatorAudit* operator_audit() override { return offer<OperatorAudit>("operator_audit"); }
  Metering* metering() override { return offer<Metering>("metering"); }
  ForwardMode* forward_mode() override { return offer<ForwardMode>("forward_mode"); }
  Sharding* sharding() override { return offer<Sharding>("sharding"); }

 private:
  std::unique_ptr<Subject> clone() override { return wrap_subject(call("clone")); }
  std::string save() override { return call("save").cast<std::string>(); }
  void load(const std::string& checkpoint) override { call("load", py::bytes(checkpoint)); }

  std::optional<std::int64_t> declared_count() override {
    return call("declared_count").cast<std::optional<std::int64_t>>();
  }
  std::optional<Values> flat_vector() override { return optional_values(call("flat_vector")); }
  bool set_flat_vector(std::span<const double> values) override {
    return call("set_flat_vector", view_of(values)).cast<bool>();
  }
  std::optional<std::vector<Values>> chunks() override {
    const py::object capsules = call("chunks");
    if (capsules.is_none()) return std::nullopt;
    return each(capsules, values_in);
  }
  std::optional<Values> flat_gradient() override { return optional_values(call("flat_gradient")); }

  std::vector<HiddenTensor> hidden_tensors() override {
    return each(call("hidden_tensors"), to_hidden_tensor);
  }
  std::vector<Stage> open_stages(const Pass& pass) override {
    return each(call("open_stages", Pass(pass)), to_stage);
  }
  std::vector<OperatorError> audit_operators(const Pass& pass, std::span<const Values> upstream) override {
    return each(call("audit_operators", Pass(pass), views_of(upstream)), to_operator_error);
  }
  Usage meter(const Pass& pass, std::span<const Values> upstream) override {
    return to_usage(call("meter", Pass(pass), views_of(upstream)));
  }
  std::vector<Values> jacobian_vector_product(const Pass& pass, std::span<const Values> tangents) override {
    return each(call("jacobian_vector_product", Pass(pass), views_of(tangents)), values_in);
  }
  std::vector<Rank> run_sharded(const Pass& pass, std::span<const Values> upstream) override {
    return each(call("run_sharded", Pass(pass), views_of(upstream)), to_rank);
  }

  template <class Offered>
  Offered* offer(const std::string& ability) {
    return abilities_.contains(ability) ? this : nullptr;
  }

  static std::optional<Values> optional_values(const py::object& capsule) {
    if (capsule.is_none()) return std::nullopt;
    return values_in(capsule);
  }
};

}  // namespace

std::unique_ptr<Subject> wrap_subject(py::object subject) {
  if (py::hasattr(subject, "is_loop")) return wrap_trainer(std::move(subject));
  return std::make_unique<PythonSubject>(std::move(subject));
}

void bind_pass(py::module_& module) {
  py::class_<Pass>(module, "Pass")
      .def_property_readonly("mode", [](const Pass& pass) { return to_string(pass.mode); })
      .def_readonly("autograd", &Pass::autograd)
      .def_readonly("seed", &Pass::seed)
      .def_property_readonly("inputs", [](const Pass& pass) { return name_of(pass.inputs); })
      .def_readonly("watch_inputs", &Pass::watch_inputs)
      .def_readonly("inspect", &Pass::inspect)
      .def_readonly("count", &Pass::count)
      .def_readonly("trace_effects", &Pass::trace_effects)
      .def_readonly("refill", &Pass::refill)
      .def_readonly("keep_last", &Pass::keep_last)
      .def_readonly("without_gradient", &Pass::without_gradient)
      .def_readonly("passed_twice", &Pass::passed_twice);
}

}  // namespace gradgate::python
