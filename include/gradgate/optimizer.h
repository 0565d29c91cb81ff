// Registers a torch::optim optimiser as a case. See docs/optimisers.md.
//
//   GRADGATE_CASE("optim/muon") { return gradgate::optimizer<Muon>(MuonOptions(1e-2)); }
#pragma once

#include <gradgate/libtorch.h>

namespace gradgate {

using ParameterGroups = std::vector<torch::optim::OptimizerParamGroup>;
using MakeOptimizer = std::function<std::unique_ptr<torch::optim::Optimizer>(ParameterGroups)>;

namespace detail {

/// Stands where a layer's module would. Not part of the public interface.
struct OptimizerRecipe : torch::nn::Module {
  MakeOptimizer make;
  MakeOptimizer reference;
  /// By name and value.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const OptimizerRecipe>> with_option;
};

/// For an optimiser that is built from tensors. It is given the other groups afterwards.
template <class Make>
std::unique_ptr<torch::optim::Optimizer> from_first_group(const Make& make, const ParameterGroups& groups) {
  std::unique_ptr<torch::optim::Optimizer> made = make(groups.front().params());
  for (std::size_t i = 1; made && i < groups.size(); ++i) made->add_param_group(groups[i]);
  return made;
}

}  // namespace detail

/// The result of gradgate::optimizer. Each method declares one thing, and can be chained.
class OptimizerCase {
 public:
  explicit OptimizerCase(MakeOptimizer make) { recipe_->make = std::move(make); }

  /// The steps are those of this other optimiser, which runs on the host.
  OptimizerCase& reference(const OptimizerCase& plain) {
    recipe_->reference = plain.recipe_->make;
    declared_.reference = true;
    return *this;
  }

  /// `with(value)` returns gradgate::optimizer(...). Each value is checked, and the option must change the
  /// steps. A value is compared with the reference that `with` gives it.
  template <class Value, std::invocable<const Value&> With>
  OptimizerCase& options(const std::string& name, std::initializer_list<Value> values, const With& with) {
    detail::Option option{name, {}};
    for (const Value& value : values) {
      option.values.push_back(c10::str(std::boolalpha, value));
      recipe_->with_option[{name, option.values.back()}] = with(value).recipe_;
    }
    declared_.options.push_back(std::move(option));
    return *this;
  }

  /// This contract is expected to fail on these engines (on all, if none is named).
  OptimizerCase& known_failure(std::string contract, std::string reason,
                               std::vector<std::string> engines = {}) {
    declared_.known_failures.push_back({std::move(contract), std::move(reason), std::move(engines), {}});
    return *this;
  }

  /// The change in the parameters may be off by this relative error.
  OptimizerCase& tolerance(double bound, std::string reason) {
    declared_.tolerances.push_back({bound, std::move(reason), {}});
    return *this;
  }

  /// Warnings of this kind are meant, and become notes.
  OptimizerCase& expected_warning(const std::string& kind, std::string reason) {
    declared_.expected_warnings[kind] = std::move(reason);
    return *this;
  }

  operator AnyLayer() const {
    AnyLayer description;
    description.module = std::make_shared<detail::OptimizerRecipe>(*recipe_);
    description.declared = declared_;
    return description;
  }

 private:
  std::shared_ptr<detail::OptimizerRecipe> recipe_ = std::make_shared<detail::OptimizerRecipe>();
  detail::Declarations declared_;
};

/// Checks the optimiser that `make` returns in a std::unique_ptr, given ParameterGroups or a std::vector of
/// tensors. gradgate supplies the parameters and the gradients.
template <class Make>
  requires std::invocable<Make&, ParameterGroups> || std::invocable<Make&, std::vector<torch::Tensor>>
OptimizerCase optimizer(Make make) {
  if constexpr (std::invocable<Make&, ParameterGroups>) {
    return OptimizerCase(std::move(make));
  } else {
    return OptimizerCase(
        [make](const ParameterGroups& groups) { return detail::from_first_group(make, groups); });
  }
}

/// Checks `Optimizer(parameters, options...)`.
template <std::derived_from<torch::optim::Optimizer> Optimizer, class... Options>
OptimizerCase optimizer(const Options&... options) {
  using Given = std::conditional_t<std::constructible_from<Optimizer, ParameterGroups, const Options&...>,
                                   ParameterGroups, std::vector<torch::Tensor>>;
  return gradgate::optimizer(
      [options...](const Given& parameters) { return std::make_unique<Optimizer>(parameters, options...); });
}

}  // namespace gradgate
