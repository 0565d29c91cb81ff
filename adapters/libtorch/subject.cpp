#include "adapters/libtorch/subject.h"

#include <c10/util/ScopeExit.h>
#include <algorithm>
#include <map>

#include "adapters/libtorch/class_name.h"
#include "adapters/libtorch/dispatch/precision.h"
#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/engines.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/graph.h"
#include "adapters/libtorch/resident.h"
#include "adapters/libtorch/surface/registered.h"
#include "harness/subject/variant.h"

namespace gradgate::libtorch {
namespace {

/// Module::to would cast integer buffers too, and undo ties made by set_data.
void place(const torch::nn::Module& module, const Placement& placement) {
  for (const auto& state : registered_tensors(module)) {
    const auto original = state.tensors.front().variable_data();
    const auto placed = placement.apply(original);
    for (const auto& tensor : state.tensors) {
      tensor.mutable_grad().reset();
      if (placed.is_same(original)) continue;
      const bool alike = tensor.layout() != torch::kStrided ||
                         (tensor.sizes() == original.sizes() && tensor.strides() == original.strides());
      tensor.set_data(alike ? placed : placed.as_strided(tensor.sizes(), tensor.strides()));
    }
  }
}

bool belongs_to_argument(const std::string& input, std::size_t argument) {
  return input.substr(0, input.find_first_of("[.")) == detail::TensorVisitor::argument_name(argument);
}

/// Returns whether any was not.
bool make_integers_contiguous(Tensors& inputs) {
  bool changed = false;
  for (torch::Tensor& input : inputs) {
    if (has_derivative(input.scalar_type()) || input.layout() != torch::kStrided || input.is_contiguous())
      continue;
    input = input.contiguous();
    changed = true;
  }
  return changed;
}

void run_undetached(LayerSubject& subject, const Pass& /*pass*/) {
  subject.program = [&subject, plain = subject.program](const Tensors& inputs) {
    Inspector inspector;
    inspector.undo_detaches = true;
    const Interception interception(subject.placement(), &inspector);
    return plain(inputs);
  };
}

/// Keeps backward on the calling thread, where the Interception is, on every device.
class OneThread {
 public:
  OneThread() { c10::AutogradState::get_tls_state().set_multithreading_enabled(false); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread() { c10::AutogradState::get_tls_state().set_multithreading_enabled(before_); }

 private:
  bool before_ = c10::AutogradState::get_tls_state().get_multithreading_enabled();
};

}  // namespace

LayerSubject::LayerSubject(detail::Description description, std::size_t example, const Placement& placement)
    : description_(std::move(description)),
      example_(example),
      placement_(placement),
      modes_(description_.module),
      table_(module()),
      abilities_(make_abilities(*this)) {
  place(module(), placement_);
  for (const auto& [name, tensor] : description_.examples.at(example_).inputs) {
    // Most sparse inputs are fixed graphs, which many operators cannot differentiate.
    const bool fixed_graph = tensor.layout() != torch::kStrided && !tensor.requires_grad();
    const bool constant = !has_derivative(tensor.scalar_type()) || fixed_graph ||
                          std::ranges::any_of(description_.constants,
                                              [&](auto index) { return belongs_to_argument(name, index); });
    const auto own = copy_with_layout(placement_.apply(tensor.detach()), Layout::contiguous);
    table_.added.push_back(make_entry(name, constant ? Role::constant : Role::input, own));
  }
  table_.list(footprint_);
  program = [this](const Tensors& inputs) {
    return description_.examples[example_].forward(module(), inputs);
  };
}

std::unique_ptr<LayerSubject> LayerSubject::with_module(std::shared_ptr<torch::nn::Module> module) {
  auto description = description_;
  description.module = std::move(module);
  auto& inputs = description.examples[example_].inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].tensor = table_.added[i].tensor();
  auto other = std::make_unique<LayerSubject>(std::move(description), example_, placement_);
  const std::size_t first_input = other->table_.size() - inputs.size();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (table_.added[i].slot.role == Role::constant) other->hold_constant(first_input + i);
  }
  return other;
}

std::vector<Slot> LayerSubject::slots() {
  return with_short_errors([&] { return table_.list(footprint_); });
}

void LayerSubject::read(std::size_t slot, std::int64_t offset, std::span<double> values) {
  with_short_errors([&] { read_elements(stored(table_.at(slot).tensor()), offset, values); });
}

void LayerSubject::write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) {
  with_short_errors([&] {
    const SlotEntry& entry = table_.at(slot);
    write_elements(stored(entry.tensor()), offset, values);
    if (route == Route::raw) return;
    for (const auto& tensor : entry.tensors) torch::autograd::impl::bump_version(tensor);
  });
}

Tensors LayerSubject::copy_inputs(const Pass& pass) {
  const torch::AutoGradMode autograd(pass.autograd);
  Tensors copies;
  for (const SlotEntry& entry : table_.added) {
    if (!entry.slot.is_input()) break;
    const torch::Tensor& input = entry.tensor();
    copies.push_back(copy_with_layout(input, pass.inputs));
  }
  return copies;
}

const detail::NamedTensors& LayerSubject::run_forward(const Pass& pass, const Tensors& inputs,
                                                      Observer* observer) {
  outputs_.clear();
  footprint_.clear();
  for (const auto& input : inputs) footprint_.leave_out(input);
  table_.mark_stale();
  const LentGenerators generators(placement_.device, pass.seed);
  const torch::AutoGradMode autograd(pass.autograd);
  const OneThread one_thread;
  const FullFloat32 full_float32(!placement_.device.is_cpu());
  {
    const Interception interception(placement_, observer, &footprint_);
    modes_.switch_to(pass.mode);
    outputs_ = program(inputs);
  }
  for (auto& output : outputs_) {
    if (output.tensor.layout() != torch::kStrided) output.tensor = output.tensor.to_dense();
  }
  generators_after_forward_ = generators.state();
  return outputs_;
}

namespace {

bool has_custom_node(const detail::NamedTensors& outputs) {
  std::vector<Edge> edges;
  for (const auto& output : outputs) edges.push_back(edge_of(output.tensor));
  bool found = false;
  walk_graph(edges, [&](const Edge& edge) {
    found = found || edge.function->name().find("CppNode") != std::string::npos;
    return !found;
  });
  return found;
}

}  // namespace

Forward LayerSubject::forward(const Pass& pass) {
  return with_short_errors([&] {
    waiting_.reset();
    if (pass.keep_last) waiting_ = {outputs_, inputs_, generators_after_forward_};
    Tensors frozen;
    for (const std::size_t slot : pass.without_gradient)
      std::ranges::copy(table_.at(slot).tensors, std::back_inserter(frozen));
    const WithoutGradient for_this_pass(frozen);
    const Tensors last = std::exchange(inputs_, copy_inputs(pass));
    Tensors& inputs = inputs_;
    for (std::size_t i = 0; pass.refill && i < std::min(last.size(), inputs.size()); ++i) {
      const torch::NoGradGuard no_grad;
      if (last[i].sizes() == inputs[i].sizes() && !last[i].is_sparse() && last[i].is_contiguous())
        inputs[i] = last[i].copy_(inputs[i]);
    }
    if (const auto twice = pass.passed_twice) {
      const std::size_t first_input = table_.size() - table_.added.size();
      inputs.at(twice->back() - first_input) = inputs.at(twice->front() - first_input);
    }
    Inspector inspector;
    Forward result;
    const auto end_forward = c10::make_scope_exit([&] { cuts_.end_forward(); });
    const auto run = [&] {
      Observer* const inspecting = pass.inspect || pass.count ? &inspector : nullptr;
      const std::unique_ptr<CutObserver> cutting = cuts_.observer(module(), pass.inspect, inspecting);
      run_forward(pass, inputs, cutting ? cutting.get() : inspecting);
      if (cutting) cutting->finish(outputs_);
    };
    try {
      if (pass.trace_effects) {
        result.dropped = run_for_dropped_work(*this, pass);
      } else {
        run();
      }
    } catch (const c10::Error& error) {
      if (pass.inspect && is_raised_in(error, {"check_no_requires_grad", "throw_error_out_requires_grad"}))
        throw Refusal(error.what_without_backtrace());
      // A layer that refuses strided labels, as `labels.view(-1)` does, can still get strided activations.
      if (!make_integers_contiguous(inputs)) throw;
      run();
    }
    for (auto& [name, tensor] : outputs_) {
      // A view of a frozen tensor would claim a gradient again once that tensor needs one.
      if (!frozen.empty() && !tensor.requires_grad()) tensor = tensor.detach();
      result.outputs.push_back({name, shape_of(tensor), dtype_of(tensor),
                                pass.autograd && tensor.requires_grad(), values_of(tensor)});
    }
    result.traits = inspector.traits;
    if (pass.inspect) {
      result.traits.automatic_backward = !has_custom_node(outputs_);
      cuts_.describe(result.traits, description_.declared.surrogate.has_value());
    }
    if (pass.count) result.cost = inspector.cost;
    for (std::size_t i = 0; pass.watch_inputs && i < inputs.size(); ++i) {
      const SlotEntry& input = table_.added[i];
      if (!same_bits(inputs[i], input.tensor())) result.overwritten.push_back(input.slot.name);
    }
    return result;
  });
}

Roots LayerSubject::make_roots(std::span<const Values> upstream, Layout layout) const {
  if (upstream.size() != outputs_.size()) {
    throw std::invalid_argument(
        c10::str("backward got ", upstream.size(), " upstream gradients for ", outputs_.size(), " outputs"));
  }
  Roots roots;
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    const torch::Tensor& output = outputs_[i].tensor;
    if (upstream[i].empty() || !output.requires_grad()) continue;
    const auto gradient = tensor_like(output, upstream[i]);
    roots.outputs.push_back(output);
    roots.upstream.push_back(layout == Layout::contiguous ? gradient : copy_with_layout(gradient, layout));
  }
  return roots;
}

void LayerSubject::run_backward(const Roots& roots, bool accumulate, Observer* observer) {
  for (std::size_t i = 0; i < table_.size(); ++i) table_.at(i).gradient.reset();
  if (!accumulate) clear_gradients();
  if (roots.outputs.empty()) return;
  const LentGenerators generators(placement_.device, generators_after_forward_);
  const OneThread one_thread;
  const FullFloat32 full_float32(!placement_.device.is_cpu());
  const Interception interception(placement_, observer);
  torch::autograd::backward(roots.outputs, roots.upstream, roots.retain);
}

void LayerSubject::clear_gradients() {
  // The footprint adds the lazy tensors that are not listed yet, and the unregistered ones.
  for (const auto& use : footprint_.uses) {
    if (use.tensor.requires_grad()) use.tensor.mutable_grad().reset();
  }
  for (std::size_t i = 0; i < table_.size(); ++i) {
    for (const auto& tensor : table_.at(i).tensors) tensor.mutable_grad().reset();
  }
}

void LayerSubject::backward(std::span<const Values> upstream, const Backward& options) {
  with_short_errors([&] {
    Roots roots = make_roots(upstream, options.upstream);
    roots.retain = options.retain;
    if (options.change_outputs) {
      for (const auto& output : roots.outputs) output.add_(1);
    }
    if (options.watch) begin_watch(roots);
    const auto unhook = c10::make_scope_exit([&] { watch_.stop_hooks(); });
    run_backward(roots, options.accumulate);
    if (!waiting_) return;
    outputs_ = std::move(waiting_->outputs);
    inputs_ = std::move(waiting_->inputs);
    generators_after_forward_ = waiting_->generators;
    waiting_.reset();
  });
}

void LayerSubject::begin_watch(const Roots& roots) {
  for (std::size_t i = 0; i < roots.outputs.size(); ++i) {
    const auto is_this = [&](const auto& output) { return output.tensor.is_same(roots.outputs[i]); };
    watch_.add({Shared::As::upstream, std::ranges::find_if(outputs_, is_this)->name}, roots.upstream[i]);
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    watch_.add({Shared::As::input, table_.added[i].slot.name}, inputs_[i]);
    watch_.add_gradient_of(table_.added[i].slot.name, inputs_[i]);
  }
  for (std::size_t i = 0; i + table_.added.size() < table_.size(); ++i)
    watch_.add_gradient_of(table_.at(i).slot.name, table_.at(i).tensor());
}

void LayerSubject::replace_input(std::size_t slot, const Shape& shape, std::span<const double> values) {
  with_short_errors([&] {
    SlotEntry& entry = table_.at(slot);
    const torch::Tensor& old = entry.tensor();
    if (!entry.slot.is_input() || old.layout() != torch::kStrided)
      throw Unsupported(entry.slot.name + " is no dense input");
    if (old.is_complex() && shape.back() != 2)
      throw LayerError(entry.slot.name + " is complex, so its last axis is a pair");
    const auto made =
        torch::zeros(torch::IntArrayRef(shape).slice(0, shape.size() - old.is_complex()), old.options());
    write_elements(made, 0, values);
    entry = make_entry(entry.slot.name, entry.slot.role, made);
  });
}

bool LayerSubject::has_gradient(std::size_t slot) {
  return std::ranges::any_of(table_.at(slot).tensors,
                             [](const auto& tensor) { return tensor.is_leaf() && tensor.grad().defined(); });
}

const torch::Tensor& LayerSubject::gradient_of(std::size_t slot) {
  SlotEntry& entry = table_.at(slot);
  if (!entry.gradient.defined()) entry.gradient = where_stored(total_gradient(entry.tensors), entry.tensor());
  if (!entry.gradient.defined()) throw std::logic_error(entry.slot.name + " has no gradient");
  return entry.gradient;
}

void LayerSubject::read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) {
  with_short_errors([&] { read_elements(gradient_of(slot), offset, values); });
}

std::optional<MutableNumbers> LayerSubject::memory(std::size_t slot, Use use) {
  return with_short_errors([&] {
    return cells_of(use == Use::read_gradient ? gradient_of(slot) : table_.at(slot).tensor(),
                    use == Use::write);
  });
}

std::optional<aten::Resident> LayerSubject::resident(std::size_t slot, bool gradient) {
  return with_short_errors(
      [&] { return resident_of(gradient ? gradient_of(slot) : table_.at(slot).tensor()); });
}

void LayerSubject::flush_caches() {
  with_short_errors([&] {
    if (const auto& flush = engine_on(placement_.device).flush) flush();
    if (!description_.flush) return;
    const Interception interception(placement_);
    description_.flush(module());
  });
}

void LayerSubject::hold_constant(std::size_t slot) {
  SlotEntry& entry = table_.at(slot);
  if (!entry.slot.is_input()) throw std::invalid_argument(entry.slot.name + " is not an input");
  entry.slot.role = Role::constant;
  entry.tensor().mutable_grad().reset();
  entry.tensor().set_requires_grad(false);
}

void LayerSubject::variant(std::string_view name, const Pass& pass) {
  static const std::map<std::string_view, void (*)(LayerSubject&, const Pass&)> known{
      {variants::gradients, run_as_gradients},
      {variants::traced, run_traced},
      {variants::stepped, run_stepped},
      {variants::undropped, run_undropped},
      {variants::recorded_statistics, run_on_recorded_statistics},
      {variants::undetached, run_undetached}};
  if (cuts_.prepare(name)) return;
  if (!known.contains(name)) return Subject::variant(name, pass);
  with_short_errors([&] { known.at(name)(*this, pass); });
}

bool LayerSubject::is_function() const { return module().as<detail::NoModule>() != nullptr; }

std::optional<Mode> LayerSubject::mode() {
  return is_function() ? std::nullopt : std::optional(modes_.present());
}

Declarations LayerSubject::declarations() {
  Declarations declared = description_.declared;
  declared.examples = description_.examples.size();
  declared.flush = static_cast<bool>(description_.flush);
  return declared;
}

std::vector<std::string> LayerSubject::layer_classes() {
  std::vector<std::string> classes;
  if (is_function()) return classes;
  for (const auto& part : module().modules()) {
    std::string name = class_name(*part);
    if (std::ranges::find(classes, name) == classes.end()) classes.push_back(std::move(name));
  }
  return classes;
}

}  // namespace gradgate::libtorch
