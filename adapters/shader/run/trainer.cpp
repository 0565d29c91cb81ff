#include "adapters/shader/run/trainer.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "adapters/shader/run/audit.h"
#include "adapters/shader/run/loops.h"
#include "adapters/shader/run/machine.h"
#include "harness/base/json/codec.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// The programs of one manifest. Each step has its own, since its number is among the constants.
class Programs {
 public:
  explicit Programs(Update update) : update_(std::move(update)) {}

  const Update& update() const { return update_; }

  const Program& at(const Variables& variables) try {
    if (const auto known = programs_.find(variables); known != programs_.end()) return known->second;
    Program program = update_.program_for(variables);
    for (const Step* step : program.dispatches()) share_pipelines(std::get<Dispatch>(step->action));
    require_whole_loops(program);
    return programs_.emplace(variables, std::move(program)).first->second;
  } catch (const BadValue& error) {
    throw LayerError(error.what());
  }

 private:
  /// Dispatches that differ only in their push constants, uniforms and counts of groups compile once.
  void share_pipelines(const Dispatch& dispatch) {
    std::vector<std::pair<std::size_t, std::uint64_t>> tensors;
    for (const auto& [location, binding] : dispatch.bindings) {
      const auto* bound = std::get_if<BoundTensor>(&binding);
      tensors.emplace_back(bound != nullptr ? bound->tensor : SIZE_MAX, bound != nullptr ? bound->bytes : 0);
    }
    std::shared_ptr<Pipelines>& shared = pipelines_[{dispatch.shader.get(), dispatch.constants, tensors}];
    if (!shared) shared = no_pipelines();
    dispatch.pipelines = shared;
  }

  using Compilation = std::tuple<const Shader*, std::map<std::uint32_t, std::uint32_t>,
                                 std::vector<std::pair<std::size_t, std::uint64_t>>>;

  Update update_;
  std::map<Variables, Program> programs_;
  std::map<Compilation, std::shared_ptr<Pipelines>> pipelines_;
};

std::size_t slot_of(const Program& program, Role role) {
  return std::ranges::find(program.tensors, role, &Tensor::role) - program.tensors.begin();
}

class ShaderRun final : public TrainingRun {
 public:
  ShaderRun(std::shared_ptr<Programs> programs, const Parameters& settings, const Setup& setup)
      : programs_(std::move(programs)) {
    for (const auto& [name, text] : with_options(settings, setup)) settings_[name] = evaluate(text, {});
    for (Weight& weight : plain_weights(setup)) {
      const Program& first = programs_->at(Update::variables(weight.shape, 1, settings_));
      std::vector<Bytes> slots = first.initial_values({.seed = setup.seed});
      slots[slot_of(first, Role::parameter)] = Element().encode(weight.values);
      held_.push_back({std::move(weight), &first, std::move(slots)});
    }
  }

  void step(const gradgate::Step& step) override {
    for (std::size_t i = 0; i < held_.size(); ++i) {
      if (step.bowls[i].centre.empty()) continue;
      Held& held = held_[i];
      const Program& program = prepare(held, step.bowls[i]);
      Machine machine(program);
      machine.reset(held.slots);
      for (const Step& dispatch : program.forward) machine.run(dispatch);
      for (std::size_t slot = 0; slot < held.slots.size(); ++slot) {
        if (!program.tensors[slot].slot().is_input() && last_writer(program.forward, slot) != nullptr)
          held.slots[slot] = machine.read(slot);
      }
    }
  }

  std::vector<Finding> audit_step(const gradgate::Step& step) {
    const Program& program = prepare(held_.front(), step.bowls.front());
    return audit(program, held_.front().slots, program.any_upstream());
  }

  State weights() override { return entries(Role::parameter); }
  State state() override { return entries(Role::buffer); }

  GroupSettings settings() override {
    GroupSettings shown;
    for (const auto& [name, value] : settings_) shown[name] = {value};
    return shown;
  }

  void set_rate(double rate) override { settings_["lr"] = rate; }

 private:
  /// One parameter, and what the shaders keep for it.
  struct Held {
    Weight weight;
    const Program* first;
    std::vector<Bytes> slots;
    std::int64_t steps = 0;
  };

  /// Sets the gradient, and returns the program of the next step.
  const Program& prepare(Held& held, const Bowl& bowl) {
    const Program& program = programs_->at(Update::variables(held.weight.shape, ++held.steps, settings_));
    for (std::size_t slot = 0; slot < held.slots.size(); ++slot) {
      if (program.tensors[slot].bytes() != held.slots[slot].size())
        throw LayerError(phrase("the size of {} changes from step to step", program.tensors[slot].name));
    }
    const std::size_t gradient = slot_of(program, Role::input);
    const Values here = Element().decode(held.slots[slot_of(program, Role::parameter)]);
    held.slots[gradient] = program.tensors[gradient].element.encode(bowl.slope_at(here));
    return program;
  }

  State entries(Role role) const {
    State seen;
    for (const Held& held : held_) {
      for (std::size_t slot = 0; slot < held.slots.size(); ++slot) {
        const Tensor& tensor = held.first->tensors[slot];
        if (tensor.role != role) continue;
        seen.push_back(
            {.name = role == Role::parameter ? "" : tensor.name,
             .owner = held.weight.name,
             .type = tensor.element.name(),
             .shape = tensor.size() == std::ssize(held.weight.values) ? held.weight.shape : tensor.shape,
             .values = tensor.element.decode(held.slots[slot]),
             .dtype = tensor.element.is_float() ? tensor.element.dtype() : Dtype::float64});
      }
    }
    return seen;
  }

  std::shared_ptr<Programs> programs_;
  Variables settings_;
  std::vector<Held> held_;
};

class ShaderTrainer final : public Trainer {
 public:
  ShaderTrainer(std::shared_ptr<Programs> programs, std::optional<OptimizerReference> reference,
                const Parameters& given)
      : programs_(std::move(programs)), reference_(std::move(reference)) {
    for (const auto& [name, usual] : programs_->update().settings)
      settings_[name] = phrase("{}", given.contains(name) ? evaluate(given.at(name), {}) : usual);
  }

  std::unique_ptr<TrainingRun> start(const Setup& setup) override {
    if (!setup.reference) return std::make_unique<ShaderRun>(programs_, settings_, setup);
    Setup theirs = setup;
    theirs.reference = false;
    return reference_.value().start(std::move(theirs), settings_);
  }

  bool is_kernel() override { return true; }
  bool guards_memory() override { return true; }
  std::vector<Finding> audit_step(const Setup& setup, const gradgate::Step& step) override {
    return ShaderRun(programs_, settings_, setup).audit_step(step);
  }
  bool takes(const std::string& option) override { return settings_.contains(option); }
  Declarations declarations() override { return programs_->update().declarations; }

 private:
  std::shared_ptr<Programs> programs_;
  std::optional<OptimizerReference> reference_;
  Parameters settings_;
};

}  // namespace

SubjectFactory trainer_factory(Update update, std::optional<OptimizerReference> reference) {
  return [programs = std::make_shared<Programs>(std::move(update)),
          reference = std::move(reference)](const Build& build) -> std::unique_ptr<Subject> {
    if (build.engine != "vulkan") throw Unsupported("a shader runs only on the vulkan engine");
    return std::make_unique<ShaderTrainer>(programs, reference, build.parameters);
  };
}

}  // namespace gradgate::shader
