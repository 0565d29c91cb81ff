#include "adapters/c/subject.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <list>
#include <map>
#include <stdexcept>
#include <utility>

#include "adapters/c/fences.h"
#include "adapters/c/flat_views.h"
#include "adapters/c/layer.h"
#include "adapters/c/slots.h"
#include "harness/base/phrase.h"
#include "harness/subject/dlpack.h"
#include "harness/subject/variant.h"

namespace gradgate::c {
namespace {

std::vector<DLTensor> tensors_of(std::vector<HostTensor>& memory) {
  std::vector<DLTensor> tensors;
  tensors.reserve(memory.size());
  for (HostTensor& tensor : memory) tensors.push_back(tensor.tensor());
  return tensors;
}

class PluginSubject final : public Subject, Cloning, Saving, MemoryAudit {
 public:
  PluginSubject(Layer layer, std::vector<Input> inputs, Mode mode, Declarations declared,
                std::shared_ptr<Fallbacks> fallbacks)
      : layer_(std::move(layer)),
        callbacks_(layer_.callbacks()),
        inputs_(std::move(inputs)),
        mode_(mode),
        declared_(std::move(declared)),
        fallbacks_(std::move(fallbacks)) {
    slots_ = list_slots(layer_, inputs_);
  }

  std::unique_ptr<Subject> reference_callbacks() {
    const std::vector<Slot> own = list_slots(layer_, inputs_);
    std::vector<Input> inputs;
    for (ListedSlot& listed : layer_.listed()) {
      const auto slot = std::ranges::find(own, listed.name, &Slot::name);
      if (slot == own.end()) continue;  // A further name of a tied one.
      TensorCopy copy = TensorCopy::zeros_like(listed.view.tensor());
      if (slot->dtype != Dtype::integer)
        copy.type =
            copy.type.code == kDLComplex ? DLDataType{kDLComplex, 128, 1} : DLDataType{kDLFloat, 64, 1};
      inputs.push_back({slot->name, slot->differentiable() ? Role::input : Role::constant, std::move(copy)});
    }
    const GradgateCase callbacks{.slots = [](void*, GradgateReply*) -> std::int32_t { return GRADGATE_OK; },
                                 .forward = callbacks_.reference_forward,
                                 .backward = callbacks_.reference_backward,
                                 .flags = (callbacks_.flags & GRADGATE_HAS_MODES) | GRADGATE_ANY_SHAPE};
    return std::make_unique<PluginSubject>(layer_.with(callbacks), std::move(inputs), mode_,
                                           Declarations{.forward_only = callbacks.backward == nullptr},
                                           nullptr);
  }

  std::vector<Slot> slots() override { return slots_ = list_slots(layer_, inputs_); }

  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    if (!slots_.at(slot).is_input()) return read_elements(layer_.tensor(slots_[slot].name), offset, values);
    input(slot).copy.read(offset, values);
  }

  void write(std::size_t slot, std::int64_t offset, std::span<const double> values,
             Route /*route*/) override {
    const Slot& written = slots_.at(slot);
    if (written.is_input()) return input(slot).copy.write(offset, values);
    write_elements(layer_.tensor(written.name), offset, values);
    layer_.commit(written.name);
    // An engine with this callback knows of no write but those that it is told of, so none is raw.
    if (callbacks_.updated != nullptr) {
      layer_.invoke("updated", callbacks_.updated, written.name.c_str());
    }
  }

  Forward forward(const Pass& pass) override {
    if (has(GRADGATE_HAS_MODES)) mode_ = pass.mode;
    pass_ = pass;
    awaits_backward_ = false;
    if (watches_arguments_) retired_.push_back(std::move(arguments_));
    watches_arguments_ = false;
    arguments_.clear();
    for (const Input& given : inputs_) {
      const bool strided = given.copy.dtype() != Dtype::integer && has_layouts() && !given.on_device;
      arguments_.push_back(lend(given.name, given.copy, strided ? pass.inputs : Layout::contiguous));
    }
    argument_tensors_ = tensors_of(arguments_);
    device_arguments_.clear();
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].on_device) continue;
      argument_tensors_[i] = device_arguments_.emplace_back(layer_.view(inputs_[i].name)).tensor();
      layer_.upload(argument_tensors_[i], arguments_[i]);
    }
    outputs_ = steps_ ? run("step", callbacks_.step, {}, std::int32_t{(*steps_)++ == 0})
                      : run("forward", callbacks_.forward, {});
    if (outputs_.empty())
      throw LayerError(phrase("{} gave no output; call reply->tensor for each", steps_ ? "step" : "forward"));
    awaits_backward_ = pass.autograd && !steps_;
    return {describe_outputs(), pass.watch_inputs ? overwritten_inputs() : std::vector<std::string>{}};
  }

  void backward(std::span<const Values> upstream, const Backward& options) override {
    if (declared_.forward_only) return;
    if (!std::exchange(awaits_backward_, false)) throw std::logic_error("no forward awaits a backward");
    std::vector<HostTensor> memory;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      TensorCopy& gradient = outputs_[i].copy;
      std::ranges::fill(gradient.values, 0);
      if (gradient.dtype() != Dtype::integer) gradient.write(0, upstream[i]);
      memory.push_back(lend("grad(" + output_name(i) + ")", gradient,
                            has_layouts() ? options.upstream : Layout::contiguous));
    }
    if (!options.accumulate) {
      gradients_.clear();
      if (callbacks_.zero_gradients != nullptr) layer_.invoke("zero_gradients", callbacks_.zero_gradients);
    }
    lend_input_gradients();
    const std::vector<DLTensor> tensors = tensors_of(memory);
    if (!options.watch) return keep_gradients(run("backward", callbacks_.backward, tensors));
    watch(tensors);
    retired_.push_back(std::move(memory));
    // Only backward is to blame for an input on a device, whose place the next forward takes.
    const std::vector<TensorCopy> on_device = device_inputs();
    keep_gradients(run("backward", callbacks_.backward, tensors));
    const std::vector<TensorCopy> after = device_inputs();
    for (std::size_t i = 0; i < after.size(); ++i) {
      if (!declared_.writes_inputs && !after[i].same_values(on_device[i]))
        changed_.push_back({Shared::As::input, inputs_[i].name});
    }
  }

  std::vector<Shared> overwritten() override {
    for (const Watched& one : std::exchange(watched_, {})) {
      if (!TensorCopy::of(one.tensor).same_values(one.given)) changed_.push_back(one.shared);
    }
    retired_.clear();
    watches_arguments_ = false;
    return std::exchange(changed_, {});
  }

  void replace_input(std::size_t slot, const Shape& shape, std::span<const double> values) override {
    Input& given = input(slot);
    if (shape == slots_[slot].shape && element_count(shape) == std::ssize(values))
      return given.copy.write(0, values);
    if (!has(GRADGATE_ANY_SHAPE)) {
      throw Unsupported(
          "the plugin takes only its examples' shapes; if forward reads the shapes of its inputs, add "
          "GRADGATE_ANY_SHAPE to the case's flags");
    }
    if (given.on_device) throw Unsupported("an input on a device has room only for its example's shape");
    // A complex tensor keeps the last axis that the harness gives it.
    TensorCopy resized{given.copy.type, shape, Values(values.size())};
    resized.axes.resize(given.copy.axes.size());
    if (resized.shape() != shape || element_count(shape) != std::ssize(values))
      throw Unsupported(phrase("{} cannot have the shape {}", given.name, to_string(shape)));
    resized.write(0, values);
    given.copy = std::move(resized);
    slots_[slot].shape = shape;
    gradients_.erase(given.name);
    awaits_backward_ = false;
  }

  bool has_gradient(std::size_t slot) override { return gradients_.contains(slots_.at(slot).name); }

  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    gradients_.at(slots_.at(slot).name).read(offset, values);
  }

  void variant(std::string_view name, const Pass& pass) override {
    if (name != variants::stepped || callbacks_.step == nullptr) return Subject::variant(name, pass);
    steps_ = 0;
  }

  std::vector<Output> intermediates(const Pass& pass) override {
    intermediates_.emplace();
    forward(pass);
    return *std::exchange(intermediates_, std::nullopt);
  }

  void flush_caches() override {
    if (callbacks_.flush != nullptr) layer_.invoke("flush", callbacks_.flush);
  }

  void hold_constant(std::size_t slot) override { slots_.at(slot).role = input(slot).role = Role::constant; }

  std::optional<Mode> mode() override {
    return has(GRADGATE_HAS_MODES) ? std::optional(mode_) : std::nullopt;
  }

  Declarations declarations() override { return declared_; }

  bool has_layouts() override { return has(GRADGATE_HONOURS_STRIDES); }

  Cloning* cloning() override { return callbacks_.clone != nullptr ? this : nullptr; }
  Saving* saving() override { return callbacks_.save != nullptr ? this : nullptr; }
  Surface* surface() override { return flat_views_.are_offered() ? &flat_views_ : nullptr; }
  MemoryAudit* memory_audit() override { return this; }

 private:
  /// A tensor that the plugin was lent, and what it held then.
  struct Watched {
    Shared shared;
    DLTensor tensor;
    TensorCopy given;
  };

  /// Gradients are copied as they are handed over, so the plugin shares none.
  void watch(const std::vector<DLTensor>& upstream) {
    for (std::size_t i = 0; i < upstream.size() && !has(GRADGATE_WRITES_UPSTREAM); ++i)
      watched_.push_back({{Shared::As::upstream, output_name(i)}, upstream[i], TensorCopy::of(upstream[i])});
    for (std::size_t i = 0; i < inputs_.size() && !declared_.writes_inputs; ++i) {
      const DLTensor& lent = argument_tensors_[i];
      if (!inputs_[i].on_device)
        watched_.push_back({{Shared::As::input, inputs_[i].name}, lent, TensorCopy::of(lent)});
    }
    watches_arguments_ = true;
  }

  /// One for each input; empty for those on the host.
  std::vector<TensorCopy> device_inputs() {
    std::vector<TensorCopy> copies(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].on_device) copies[i] = TensorCopy::of(layer_.download(argument_tensors_[i]).tensor());
    }
    return copies;
  }

  std::vector<Finding> audit_memory(const Pass& pass, std::span<const Values> upstream) override {
    return audit_fences([&](Fences& fences) {
      const std::unique_ptr<Fences*, void (*)(Fences**)> lent(&(fences_ = &fences),
                                                              [](Fences** held) { *held = nullptr; });
      forward(pass);
      fences.blame("forward");
      std::int64_t nans = 0;
      const auto count = [&](const TensorCopy& result) {
        nans += std::ranges::count_if(result.values, [](double x) { return std::isnan(x); });
      };
      for (const NamedTensor& output : outputs_) count(output.copy);
      const std::int64_t of_forward = nans;
      backward(upstream, {});
      fences.blame("backward");
      for (const auto& [name, gradient] : gradients_) count(gradient);
      return Nans{of_forward, nans - of_forward};
    });
  }

  /// What earlier backward passes left, so that the plugin does the adding that it declares.
  void lend_input_gradients() {
    if (!has(GRADGATE_ADDS_TO_INPUT_GRADIENTS)) return;
    input_gradients_.clear();
    for (const Input& given : inputs_) {
      const auto earlier = gradients_.find(given.name);
      const TensorCopy so_far{
          given.copy.type, given.copy.axes,
          earlier != gradients_.end() ? earlier->second.values : Values(given.copy.values.size())};
      input_gradients_.push_back(lend("grad(" + given.name + ")", so_far, Layout::contiguous));
    }
  }

  HostTensor lend(const std::string& name, const TensorCopy& values, Layout layout) {
    return fences_ != nullptr ? HostTensor(values, fences_->place(name, values)) : HostTensor(values, layout);
  }

  std::unique_ptr<Subject> clone() override {
    return std::make_unique<PluginSubject>(layer_.clone(), inputs_, mode_, declared_, fallbacks_);
  }

  std::string save() override { return layer_.invoke("save", callbacks_.save).bytes; }

  void load(const std::string& checkpoint) override {
    layer_.invoke("load", callbacks_.load, checkpoint.data(), checkpoint.size());
  }

  bool has(std::uint64_t flag) const { return (callbacks_.flags & flag) != 0; }

  Input& input(std::size_t slot) {
    const auto found = std::ranges::find(inputs_, slots_.at(slot).name, &Input::name);
    if (found == inputs_.end()) throw std::invalid_argument(slots_[slot].name + " is not an input");
    return *found;
  }

  std::vector<NamedTensor> run(std::string_view name, auto callback, const std::vector<DLTensor>& upstream,
                               auto... more) {
    const std::vector<DLTensor> input_gradients = upstream.empty() ? upstream : tensors_of(input_gradients_);
    const GradgatePass pass{.struct_size = sizeof(GradgatePass),
                            .inputs = argument_tensors_.data(),
                            .input_count = argument_tensors_.size(),
                            .upstream = upstream.data(),
                            .upstream_count = upstream.size(),
                            .seed = pass_.seed,
                            .training = mode_ == Mode::train,
                            .needs_backward = pass_.autograd && !declared_.forward_only,
                            .input_gradients = input_gradients.empty() ? nullptr : input_gradients.data(),
                            .wants_intermediates = intermediates_.has_value()};
    Answer answer = layer_.invoke(name, callback, &pass, more...);
    for (const std::string& fallback : answer.fallbacks) {
      if (fallbacks_) ++(*fallbacks_)[fallback];
    }
    for (const auto& [stage, copy] : answer.intermediates) {
      if (intermediates_) intermediates_->push_back({stage, copy.shape(), copy.dtype(), false, copy.values});
    }
    return std::move(answer.tensors);
  }

  std::string output_name(std::size_t index) const {
    if (!outputs_[index].name.empty()) return outputs_[index].name;
    return outputs_.size() == 1 ? "output" : phrase("output[{}]", index);
  }

  std::vector<Output> describe_outputs() const {
    std::vector<Output> outputs;
    for (const auto& [given, copy] : outputs_) {
      const bool claims_gradient =
          pass_.autograd && !declared_.forward_only && copy.dtype() != Dtype::integer;
      outputs.push_back(
          {output_name(outputs.size()), copy.shape(), copy.dtype(), claims_gradient, copy.values});
    }
    return outputs;
  }

  std::vector<std::string> overwritten_inputs() {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].on_device) arguments_[i] = layer_.download(argument_tensors_[i]);
      if (!TensorCopy::of(arguments_[i].tensor()).same_values(inputs_[i].copy))
        names.push_back(inputs_[i].name);
    }
    return names;
  }

  void keep_gradients(std::vector<NamedTensor> given) {
    const std::vector<Slot> slots = list_slots(layer_, inputs_);
    std::vector<const Slot*> seen;
    for (auto& [name, copy] : given) {
      const Shape shape = copy.shape();
      const Slot& slot = slot_for_gradient(slots, name, shape);
      if (std::ranges::count(seen, &slot) > 0) {
        throw LayerError(phrase("backward gave slot \"{}\" two gradients", slot.name));
      }
      seen.push_back(&slot);
      if (!slot.differentiable()) continue;
      // A plugin that can zero its gradients has added to those of its parameters itself.
      const bool added =
          slot.is_input() ? has(GRADGATE_ADDS_TO_INPUT_GRADIENTS) : callbacks_.zero_gradients != nullptr;
      if (const auto earlier = gradients_.find(slot.name); earlier != gradients_.end() && !added) {
        std::ranges::transform(copy.values, earlier->second.values, copy.values.begin(), std::plus());
      }
      gradients_[slot.name] = std::move(copy);
    }
  }

  Layer layer_;
  GradgateCase callbacks_;
  std::vector<Input> inputs_;
  Mode mode_;
  Declarations declared_;
  std::shared_ptr<Fallbacks> fallbacks_;
  std::optional<std::vector<Output>> intermediates_;  ///< While they are wanted.
  Fences* fences_ = nullptr;                          ///< During an audit.
  std::optional<std::int64_t> steps_;                 ///< How many have been made, if forward is the step.
  std::vector<Slot> slots_;
  FlatViews flat_views_{layer_, slots_};

  // The last forward. A plugin may keep pointers into its arguments until backward.
  Pass pass_;
  std::vector<HostTensor> arguments_;
  std::list<TensorView> device_arguments_;
  std::vector<DLTensor> argument_tensors_;
  std::vector<NamedTensor> outputs_;
  bool awaits_backward_ = false;

  std::map<std::string, TensorCopy> gradients_;
  std::vector<HostTensor> input_gradients_;

  // Until `overwritten` is asked. A plugin may write through a pointer that it kept from an earlier call.
  std::vector<Watched> watched_;
  std::vector<Shared> changed_;
  std::vector<std::vector<HostTensor>> retired_;
  bool watches_arguments_ = false;
};

void require_float64(Subject& subject) {
  for (const Slot& slot : subject.slots()) {
    if (slot.dtype == Dtype::float64 || slot.dtype == Dtype::integer) continue;
    throw Unsupported(phrase("the plugin has no float64 build: with build->float64 set, slot \"{}\" is {}",
                             slot.name, to_string(slot.dtype)));
  }
}

}  // namespace

std::unique_ptr<Subject> make_subject(const Recipe& recipe, const Build& build) {
  Layer layer = Layer::create(recipe.callbacks, recipe.engine, build);
  std::vector<Input> inputs = inputs_of(layer);
  if (build.layer_seed) {
    Build reseeded = build;
    reseeded.seed = *build.layer_seed;
    layer = Layer::create(recipe.callbacks, recipe.engine, reseeded);
  }
  auto subject = std::make_unique<PluginSubject>(std::move(layer), std::move(inputs), Mode::train,
                                                 recipe.declared, recipe.fallbacks);
  if (build.float64) require_float64(*subject);
  return subject;
}

std::unique_ptr<Subject> reference_callbacks_of(Subject& layer) {
  return dynamic_cast<PluginSubject&>(layer).reference_callbacks();
}

}  // namespace gradgate::c
