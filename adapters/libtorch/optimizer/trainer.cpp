#include "adapters/libtorch/optimizer/trainer.h"

#include <gradgate/optimizer.h>

#include <sstream>

#include "adapters/libtorch/class_name.h"
#include "adapters/libtorch/dispatch/interception.h"
#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/generators.h"
#include "harness/subject/trainer.h"

namespace gradgate::libtorch {
namespace {

using torch::serialize::InputArchive;
using torch::serialize::OutputArchive;
using Fields = std::map<std::string, c10::IValue>;

InputArchive reopened(OutputArchive& written) {
  std::stringstream stream;
  written.save_to(stream);
  InputArchive archive;
  archive.load_from(stream, torch::kCPU);
  return archive;
}

/// LibTorch shows the members of options and of a parameter's state only to an archive. Empty for a class
/// that has no `serialize`.
Fields fields_of(const auto& part) try {
  OutputArchive written;
  part.serialize(written);
  InputArchive archive = reopened(written);
  Fields fields;
  for (const std::string& key : archive.keys()) archive.try_read(key, fields[key]);
  return fields;
} catch (const c10::Error&) {
  return {};
}

/// Those of a number or of a tuple of numbers, such as `betas`. Empty for anything else.
Values numbers_in(const c10::IValue& value) {
  if (value.isDouble() || value.isInt() || value.isBool()) return {value.toScalar().toDouble()};
  Values numbers;
  if (!value.isTuple()) return numbers;
  for (const c10::IValue& each : value.toTupleRef().elements()) {
    if (!each.isDouble()) return {};
    numbers.push_back(each.toDouble());
  }
  return numbers;
}

void change(torch::optim::OptimizerOptions& options, GroupSettings settings) {
  if (const auto rate = settings.extract("lr")) options.set_lr(rate.mapped().front());
  if (settings.empty()) return;
  OutputArchive written;
  for (auto [key, value] : fields_of(options)) {
    if (const auto found = settings.find(key); found != settings.end()) {
      if (value.isTuple()) {
        value =
            c10::ivalue::Tuple::create(std::vector<c10::IValue>(found->second.begin(), found->second.end()));
      } else if (value.isDouble()) {
        value = found->second.front();
      }
    }
    written.write(key, value);
  }
  InputArchive archive = reopened(written);
  options.serialize(archive);
}

StateEntry entry_of(const torch::Tensor& tensor, const std::string& name, const std::string& owner) {
  const torch::Tensor dense = tensor.is_sparse() ? tensor.to_dense() : tensor;
  const Dtype dtype = dtype_of(dense);
  return {.name = name,
          .owner = owner,
          .type = std::string(to_string(dtype)),
          .shape = shape_of(dense),
          .values = values_of(dense),
          .dtype = dtype == Dtype::integer ? Dtype::float64 : dtype};
}

void add_entries(State& state, const Fields& fields, const std::string& owner) {
  for (const auto& [name, value] : fields) {
    if (value.isTensor() && value.toTensor().defined()) {
      state.push_back(entry_of(value.toTensor(), name, owner));
    } else if (Values numbers = numbers_in(value); !numbers.empty()) {
      state.push_back({.name = name, .owner = owner, .type = "a number", .values = std::move(numbers)});
    }
  }
}

c10::ScalarType scalar_type(Dtype dtype) {
  return dtype == Dtype::float64    ? torch::kDouble
         : dtype == Dtype::bfloat16 ? torch::kBFloat16
                                    : torch::kFloat;
}

class OptimizerRun final : public TrainingRun {
 public:
  OptimizerRun(const MakeOptimizer& make, const Setup& setup, c10::Device device)
      : device_(device), sparse_(setup.sparse) {
    ParameterGroups groups;
    for (const Group& group : setup.groups) groups.push_back(parameters_of(group));
    as_the_user(setup.seed, [&] {
      optimizer_ = make(std::move(groups));
      if (!optimizer_) throw std::invalid_argument("the case gave gradgate::optimizer a null optimiser");
      for (std::size_t i = 0; i < setup.groups.size(); ++i) {
        if (!setup.groups[i].settings.empty())
          change(optimizer_->param_groups().at(i).options(), setup.groups[i].settings);
      }
    });
  }

  void step(const Step& step) override {
    with_short_errors([&] { evaluate(step); });
    as_the_user(step.seed, [&] { optimizer_->step([&] { return evaluate(step); }); });
  }

  State weights() override {
    return with_short_errors([&] {
      State seen;
      for (const auto& [name, parameter] : parameters_)
        seen.push_back(entry_of(parameter.detach(), "", name));
      return seen;
    });
  }

  State state() override {
    return with_short_errors([&] {
      State seen;
      for (const auto& [name, parameter] : parameters_) {
        const auto own = optimizer_->state().find(parameter.unsafeGetTensorImpl());
        if (own != optimizer_->state().end() && own->second) add_entries(seen, fields_of(*own->second), name);
      }
      for (std::size_t i = 0; i < optimizer_->param_groups().size(); ++i)
        add_entries(seen, fields_of(optimizer_->param_groups()[i].options()), c10::str("group ", i));
      return seen;
    });
  }

  std::string save() override {
    std::ostringstream stream;
    with_short_errors([&] { torch::save(*optimizer_, stream); });
    return stream.str();
  }

  void load(const std::string& checkpoint) override {
    with_short_errors([&] { torch::load(*optimizer_, checkpoint.data(), checkpoint.size()); });
  }

  GroupSettings settings() override {
    GroupSettings found;
    if (optimizer_->param_groups().empty()) return found;
    const torch::optim::OptimizerOptions& options = optimizer_->param_groups().front().options();
    for (const auto& [name, value] : fields_of(options)) {
      if (Values numbers = numbers_in(value); !numbers.empty()) found[name] = std::move(numbers);
    }
    try {
      found["lr"] = {options.get_lr()};
    } catch (const c10::Error&) {
      found.erase("lr");  // No scheduler could change it.
    }
    return found;
  }

  void set_rate(double rate) override {
    with_short_errors([&] {
      for (auto& group : optimizer_->param_groups()) group.options().set_lr(rate);
    });
  }

  void add_group(const Group& group) override {
    with_short_errors([&] { optimizer_->add_param_group(parameters_of(group)); });
  }

 private:
  /// The placement is the host's, so that state which the optimiser leaves there is not moved for it.
  void as_the_user(std::uint64_t seed, const std::function<void()>& action) const {
    with_short_errors([&] {
      const LentGenerators generators(device_, seed);
      const torch::AutoGradMode autograd(true);
      const Interception interception({});
      action();
    });
  }

  torch::optim::OptimizerParamGroup parameters_of(const Group& group) {
    std::vector<torch::Tensor> tensors;
    for (const Weight& weight : group.weights) {
      torch::Tensor values = torch::tensor(weight.values, torch::kDouble)
                                 .view(weight.shape)
                                 .to(scalar_type(weight.dtype))
                                 .to(device_);
      if (weight.permuted)
        values = values.dim() > 2 ? values.movedim(1, -1).contiguous().movedim(-1, 1)
                                  : values.t().contiguous().t();
      tensors.push_back(values.detach().requires_grad_(!weight.frozen));
      parameters_.emplace_back(weight.name, tensors.back());
    }
    return tensors;
  }

  /// Sets the gradients as a backward would, and returns the loss.
  torch::Tensor evaluate(const Step& step) {
    const torch::NoGradGuard no_autograd;
    double loss = 0;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const torch::Tensor& parameter = parameters_[i].second;
      const Bowl& bowl = step.bowls[i];
      parameter.mutable_grad().reset();
      if (bowl.centre.empty()) continue;
      const Values here = values_of(parameter.detach());
      loss += bowl.height_at(here);
      const torch::Tensor gradient =
          torch::empty_like(parameter).copy_(tensor_like(parameter, bowl.slope_at(here)));
      parameter.mutable_grad() = sparse_ && gradient.dim() > 0 ? gradient.to_sparse(1) : gradient;
    }
    return torch::scalar_tensor(loss, torch::kFloat);
  }

  c10::Device device_;
  bool sparse_;
  std::vector<std::pair<std::string, torch::Tensor>> parameters_;
  std::unique_ptr<torch::optim::Optimizer> optimizer_;
};

class OptimizerTrainer final : public Trainer {
 public:
  OptimizerTrainer(std::shared_ptr<const detail::OptimizerRecipe> recipe, Declarations declared,
                   c10::Device device)
      : recipe_(std::move(recipe)), declared_(std::move(declared)), device_(device) {}

  std::unique_ptr<TrainingRun> start(const Setup& setup) override {
    const detail::OptimizerRecipe& recipe =
        setup.options.empty() ? *recipe_ : *recipe_->with_option.at(*setup.options.begin());
    if (setup.reference && !recipe.reference) throw Unsupported("this value of the option has no reference");
    return with_short_errors([&] {
      return std::make_unique<OptimizerRun>(setup.reference ? recipe.reference : recipe.make, setup, device_);
    });
  }

  Declarations declarations() override { return declared_; }

  std::vector<std::string> layer_classes() override {
    return with_short_errors([&] {
      ParameterGroups groups;
      groups.emplace_back(std::vector{torch::ones({6, 4}).requires_grad_()});
      const auto optimizer = recipe_->make(std::move(groups));
      return optimizer ? std::vector{class_name(*optimizer)} : std::vector<std::string>();
    });
  }

 private:
  std::shared_ptr<const detail::OptimizerRecipe> recipe_;
  Declarations declared_;
  c10::Device device_;
};

}  // namespace

bool is_optimizer(const detail::Description& description) {
  return dynamic_cast<const detail::OptimizerRecipe*>(description.module.get()) != nullptr;
}

std::unique_ptr<Subject> trainer_for(const detail::Description& description, c10::Device device) {
  auto recipe = std::dynamic_pointer_cast<const detail::OptimizerRecipe>(description.module);
  if (!recipe) return nullptr;
  return std::make_unique<OptimizerTrainer>(std::move(recipe), description.declared, device);
}

}  // namespace gradgate::libtorch
