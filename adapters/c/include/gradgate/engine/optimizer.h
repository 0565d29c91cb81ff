// What an author declares about an optimiser, and running its steps. Part of <gradgate/engine.h>.
#pragma once

#include "case.h"

namespace gradgate::engine {

/// Each method declares one thing, as that of Case does, and can be chained. `Optimizer` is void for a
/// kernel.
template <class Binding, class Optimizer>
class OptimizerCase {
 public:
  using Names = std::vector<std::string>;

  explicit OptimizerCase(detail::Definition& definition) : definition_(&definition), case_(definition) {}

  /// What Context::learning_rate returns, but for in a warm-up. Without it there is no warm-up.
  OptimizerCase& learning_rate(double rate) {
    definition_->learning_rate = rate;
    return *this;
  }
  /// "file.py:function", where the function returns gradgate.optimizer(...), or a plugin with one optimiser.
  OptimizerCase& reference(const std::string& target) { return after(case_.reference(target)); }
  OptimizerCase& reference_engine(const std::string& engine) { return after(case_.reference_engine(engine)); }
  /// `save(optimizer, std::ostream&)` and `load(optimizer, std::istream&)`. They leave out the parameters.
  template <class Save, class Load>
  OptimizerCase& checkpoint(Save save, Load load) {
    return after(case_.checkpoint(std::move(save), std::move(load)));
  }

  OptimizerCase& sweep(const std::string& name, const std::vector<double>& values) {
    return after(case_.sweep(name, values));
  }
  OptimizerCase& options(const std::string& name, const std::vector<double>& values) {
    return after(case_.options(name, values));
  }
  OptimizerCase& tags(const Names& names) { return after(case_.tags(names)); }
  OptimizerCase& covers(const Names& names) { return after(case_.covers(names)); }
  /// The change in the parameters may be off by this relative error.
  OptimizerCase& tolerance(double bound, const std::string& reason) {
    return after(case_.tolerance(bound, reason));
  }
  OptimizerCase& known_failure(const std::string& contract, const std::string& reason,
                               const Names& engines = {}) {
    return after(case_.known_failure(contract, reason, engines));
  }
  OptimizerCase& expected_warning(const std::string& kind, const std::string& reason) {
    return after(case_.expected_warning(kind, reason));
  }

 private:
  OptimizerCase& after(const Case<Binding, Optimizer>& /*declared*/) { return *this; }

  detail::Definition* definition_;
  Case<Binding, Optimizer> case_;
};

namespace detail {

/// A binding, and the crossing of an optimiser's tensors.
template <class Binding>
class Workspace {
 public:
  using Tensor = typename Binding::Tensor;

  explicit Workspace(Context& context) : context_(context) {
    if constexpr (std::constructible_from<Binding, Context&>) {
      binding_.emplace(context);
    } else {
      binding_.emplace();
    }
  }

  std::vector<Tensor> make(const std::vector<Array>& arrays) {
    std::vector<Tensor> tensors;
    tensors.reserve(arrays.size());
    for (const Array& values : arrays) {
      if constexpr (requires { binding_->make(values, false); }) {
        tensors.push_back(binding_->make(values, false));
      } else {
        tensors.push_back(binding_->make(values));
      }
    }
    return tensors;
  }

  std::vector<Tensor> run(const Call<Binding>& call, void* optimizer, std::vector<Tensor>& tensors) {
    Offer<Binding> offer{context_, *binding_, optimizer, {}};
    for (Tensor& tensor : tensors) offer.tensors.push_back(&tensor);
    std::vector<Tensor> results = call(offer);
    if (offer.taken < tensors.size()) {
      throw std::invalid_argument("the function takes " + std::to_string(offer.taken) + " of the " +
                                  std::to_string(tensors.size()) + " tensors that the case has for it");
    }
    if constexpr (requires { &Binding::compute; }) {
      if (!results.empty()) binding_->compute(results);
    }
    return results;
  }

  void store(const Tensor& tensor, const DLTensor& into) {
    const Array values = binding_->read(tensor);
    if (values.type() != float32 || values.size() != array_of(into, nullptr).size())
      throw std::invalid_argument("the step changes the type or the size of a parameter or of its state");
    std::ranges::copy(values.bytes(), static_cast<std::byte*>(into.data));
  }

 private:
  Context& context_;
  std::optional<Binding> binding_;
};

template <class Binding>
class KernelUpdater final : public Updater {
 public:
  KernelUpdater(Context& context, Call<Binding> call, std::size_t state_count)
      : context_(context), call_(std::move(call)), state_count_(state_count) {}

  void update(const GradgateUpdate& update) override {
    std::vector<DLTensor> lent{*update.parameters, *update.gradients};
    lent.insert(lent.end(), update.state, update.state + state_count_);
    Workspace<Binding> workspace(context_);
    auto tensors = workspace.make(arrays_of(lent.data(), lent.size()));
    const auto results = workspace.run(call_, nullptr, tensors);
    if (results.size() > 1 + state_count_)
      throw std::invalid_argument("the kernel returns more than the parameter and its state");
    for (std::size_t result = 0; result <= state_count_; ++result) {
      const std::size_t place = result == 0 ? 0 : result + 1;  // The gradient is not among the results.
      workspace.store(result < results.size() ? results[result] : tensors[place], lent[place]);
    }
  }

 private:
  Context& context_;
  Call<Binding> call_;
  std::size_t state_count_;
};

template <class Binding, class Optimizer>
class OwnUpdater final : public Updater {
 public:
  OwnUpdater(Context& context, const std::vector<Array>& parameters, const auto& create, Call<Binding> call)
      : workspace_(context),
        parameters_(workspace_.make(parameters)),
        optimizer_(create(context, parameters_)),
        call_(std::move(call)) {}

  void update(const GradgateUpdate& update) override {
    auto gradients = workspace_.make(arrays_of(update.gradients, update.count));
    workspace_.run(call_, &optimizer_, gradients);
    for (std::size_t i = 0; i < update.count; ++i) workspace_.store(parameters_.at(i), update.parameters[i]);
  }

  void* optimizer() override { return &optimizer_; }

 private:
  Workspace<Binding> workspace_;
  std::vector<typename Binding::Tensor> parameters_;
  Optimizer optimizer_;
  Call<Binding> call_;
};

}  // namespace detail
}  // namespace gradgate::engine
