#include "adapters/c/optimizer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "adapters/authored/optimizer.h"
#include "adapters/c/engines.h"
#include "adapters/c/fences.h"
#include "adapters/c/layer.h"
#include "adapters/c/settings.h"
#include "harness/base/phrase.h"

namespace gradgate::c {
namespace {

constexpr DLDataType float32{kDLFloat, 32, 1};

/// With callbacks that do nothing in place of those that it may leave out.
GradgateCase completed(GradgateCase callbacks) {
  if (callbacks.create == nullptr) {
    callbacks.create = [](const GradgateBuild*, void**, GradgateReply*) -> std::int32_t {
      return GRADGATE_OK;
    };
    callbacks.destroy = [](void*) {};
  }
  if (callbacks.slots == nullptr)
    callbacks.slots = [](void*, GradgateReply*) -> std::int32_t { return GRADGATE_OK; };
  return callbacks;
}

std::vector<DLTensor> tensors_of(std::vector<HostTensor>& memory) {
  std::vector<DLTensor> tensors(memory.size());
  std::ranges::transform(memory, tensors.begin(), &HostTensor::tensor);
  return tensors;
}

StateEntry entry_of(const DLTensor& tensor, std::string name, std::string owner) {
  TensorCopy copy = TensorCopy::of(tensor);
  return {.name = std::move(name),
          .owner = std::move(owner),
          .type = std::string(to_string(copy.dtype())),
          .shape = copy.shape(),
          .values = copy.values,
          .dtype = copy.dtype() == Dtype::integer ? Dtype::float64 : copy.dtype()};
}

class PluginRun final : public TrainingRun {
 public:
  PluginRun(const Recipe& recipe, Build build, const Setup& setup, Fences* fences = nullptr)
      : callbacks_(completed(recipe.callbacks)),
        fallbacks_(recipe.fallbacks),
        fences_(fences),
        weights_(plain_weights(setup, has(GRADGATE_HONOURS_STRIDES))),
        state_names_(names_in(callbacks_.state)) {
    build.seed = setup.seed;
    build.parameters = with_options(build.parameters, setup);
    if (callbacks_.learning_rate != 0) settings_["lr"] = {callbacks_.learning_rate};
    for (const auto& [name, text] : build.parameters) {
      if (const std::optional<double> number = number_in(text)) settings_[name] = {*number};
    }
    if (settings_.contains("lr")) rate_ = settings_.at("lr").front();
    for (const Weight& weight : weights_) {
      parameters_.push_back(lend(weight.name, weight, weight.values));
      Held& held = held_.emplace_back();
      for (const std::string& name : state_names_)
        held.state.push_back(lend(name, weight, Values(weight.values.size())));
    }
    const std::vector<DLTensor> given = is_kernel() ? std::vector<DLTensor>() : tensors_of(parameters_);
    optimizer_.emplace(Layer::create(callbacks_, recipe.engine, build, given));
  }

  void step(const Step& step) override {
    const std::vector<DLTensor> parameters = tensors_of(parameters_);
    std::vector<HostTensor> memory;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Values here = TensorCopy::of(parameters[i]).values;
      const Bowl& bowl = step.bowls[i];
      memory.push_back(lend("the gradient", weights_[i], bowl.centre.empty() ? here : bowl.slope_at(here)));
    }
    std::vector<DLTensor> gradients = tensors_of(memory);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      if (!step.bowls[i].centre.empty()) continue;
      if (!is_kernel() && !has(GRADGATE_SKIPS_MISSING_GRADIENTS))
        throw Unsupported(
            "every parameter needs a gradient, since the case has no GRADGATE_SKIPS_MISSING_GRADIENTS");
      gradients[i].data = nullptr;
    }
    if (!is_kernel()) return update(parameters, gradients, {}, step.index + 1, step.seed);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      if (gradients[i].data == nullptr) continue;
      update({&parameters[i], 1}, {&gradients[i], 1}, tensors_of(held_[i].state), ++held_[i].steps,
             step.seed + i);
    }
  }

  State weights() override {
    State seen;
    for (std::size_t i = 0; i < weights_.size(); ++i)
      seen.push_back(entry_of(parameters_[i].tensor(), "", weights_[i].name));
    return seen;
  }

  State state() override {
    State seen;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      for (std::size_t k = 0; k < state_names_.size(); ++k)
        seen.push_back(entry_of(held_[i].state[k].tensor(), state_names_[k], weights_[i].name));
    }
    for (const ListedSlot& slot : optimizer_->listed()) {
      StateEntry& entry =
          seen.emplace_back(entry_of(optimizer_->tensor(slot.name), slot.name, "the optimiser"));
      for (std::size_t i = 0; i < weights_.size(); ++i) {
        if (!slot.name.starts_with(phrase("{}.", i))) continue;
        entry.name = slot.name.substr(slot.name.find('.') + 1);
        entry.owner = weights_[i].name;
      }
    }
    return seen;
  }

  std::string save() override {
    if (callbacks_.save == nullptr) throw Unsupported("the case has no save and load callbacks");
    return optimizer_->invoke("save", callbacks_.save).bytes;
  }

  void load(const std::string& checkpoint) override {
    optimizer_->invoke("load", callbacks_.load, checkpoint.data(), checkpoint.size());
  }

  GroupSettings settings() override { return settings_; }
  void set_rate(double rate) override { rate_ = rate; }

 private:
  /// What gradgate keeps of one parameter for a kernel.
  struct Held {
    std::vector<HostTensor> state;
    std::int64_t steps = 0;
  };

  bool is_kernel() const { return callbacks_.state != nullptr; }
  bool has(std::uint64_t flag) const { return (callbacks_.flags & flag) != 0; }

  HostTensor lend(const std::string& name, const Weight& like, Values values) const {
    const TensorCopy copy{float32, like.shape, std::move(values)};
    if (fences_ != nullptr) return {copy, fences_->place(name, copy)};
    return {copy, like.permuted ? Layout::permuted : Layout::contiguous};
  }

  void update(std::span<const DLTensor> parameters, std::span<const DLTensor> gradients,
              const std::vector<DLTensor>& state, std::int64_t step, std::uint64_t seed) {
    const GradgateUpdate request{.struct_size = sizeof(GradgateUpdate),
                                 .parameters = parameters.data(),
                                 .gradients = gradients.data(),
                                 .count = parameters.size(),
                                 .state = state.data(),
                                 .step = step,
                                 .learning_rate = rate_,
                                 .seed = seed};
    for (const std::string& name : optimizer_->invoke("update", callbacks_.update, &request).fallbacks) {
      if (fallbacks_) ++(*fallbacks_)[name];
    }
  }

  GradgateCase callbacks_;
  std::shared_ptr<Fallbacks> fallbacks_;
  Fences* fences_;  ///< During an audit.
  std::vector<Weight> weights_;
  std::vector<std::string> state_names_;
  GroupSettings settings_;
  double rate_ = 0;
  std::vector<HostTensor> parameters_;
  std::vector<Held> held_;
  std::optional<Layer> optimizer_;  ///< It may point into the parameters, so it goes first.
};

class PluginTrainer final : public Trainer {
 public:
  PluginTrainer(Recipe recipe, Build build, StartRun start_reference)
      : recipe_(std::move(recipe)), build_(std::move(build)), start_reference_(std::move(start_reference)) {}

  std::unique_ptr<TrainingRun> start(const Setup& setup) override {
    if (!setup.reference) return std::make_unique<PluginRun>(recipe_, build_, setup);
    Setup theirs = setup;
    theirs.reference = false;
    return start_reference_(std::move(theirs));
  }

  bool is_kernel() override { return recipe_.callbacks.state != nullptr; }
  bool guards_memory() override { return true; }

  std::vector<Finding> audit_step(const Setup& setup, const Step& step) override {
    return audit_fences([&](Fences& fences) {
      PluginRun run(recipe_, build_, setup, &fences);
      fences.blame("create");
      run.step(step);
      fences.blame("update");
      const auto is_nan = [](double value) { return std::isnan(value); };
      return Nans{.update = std::ranges::count_if(run.weights().front().values, is_nan)};
    });
  }

  bool takes(const std::string& option) override { return build_.parameters.contains(option); }
  Declarations declarations() override { return recipe_.declared; }

 private:
  Recipe recipe_;
  Build build_;
  StartRun start_reference_;
};

}  // namespace

std::string why_no_optimizer(const GradgateCase& listed) {
  const std::pair<const char*, bool> of_layers[] = {
      {"forward", listed.forward != nullptr},
      {"backward", listed.backward != nullptr},
      {"reference_forward", listed.reference_forward != nullptr},
      {"step", listed.step != nullptr},
      {"clone", listed.clone != nullptr},
      {"surrogate", listed.surrogate != nullptr}};
  for (const auto& [field, given] : of_layers) {
    if (given) return phrase("update makes it an optimiser, and {} is for layers", field);
  }
  if ((listed.create == nullptr) != (listed.destroy == nullptr))
    return "create and destroy come as a pair, but one is NULL";
  if (listed.state != nullptr && listed.save != nullptr)
    return "gradgate holds the state of a kernel, so it would never call save; remove state or save";
  if (!std::isfinite(listed.learning_rate) || listed.learning_rate < 0)
    return phrase("its learning_rate is {}", listed.learning_rate);
  return "";
}

std::unique_ptr<Trainer> make_trainer(Recipe recipe, Build build, StartRun start_reference) {
  return std::make_unique<PluginTrainer>(std::move(recipe), std::move(build), std::move(start_reference));
}

}  // namespace gradgate::c
