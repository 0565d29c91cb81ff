// Calls the author's functions on an engine's own tensors. Not part of the public interface, but for Weights.
#pragma once

#include <deque>
#include <set>
#include <tuple>

#include "definition.h"

namespace gradgate::engine {

/// The tensors that a layer holds. Two names for one object are tied.
template <class Tensor>
class Weights {
 public:
  /// `gradient` is where the layer's backward leaves it.
  void parameter(const std::string& name, Tensor& tensor, const Tensor& gradient) {
    entries.push_back({name, GRADGATE_PARAMETER, &tensor, &gradient});
  }
  /// For an engine that differentiates by itself.
  void parameter(const std::string& name, Tensor& tensor) {
    entries.push_back({name, GRADGATE_PARAMETER, &tensor});
  }
  void frozen(const std::string& name, Tensor& tensor) {
    entries.push_back({name, GRADGATE_FROZEN, &tensor});
  }
  /// State that forward may update, such as a running mean.
  void buffer(const std::string& name, Tensor& tensor) {
    entries.push_back({name, GRADGATE_BUFFER, &tensor});
  }

  struct Entry {
    std::string name;
    std::int32_t role;
    Tensor* tensor;
    const Tensor* gradient = nullptr;
  };
  std::vector<Entry> entries;
};

namespace detail {

template <class Binding>
concept Differentiates = requires { &Binding::differentiate; };

template <class... Types>
struct List {};

template <class Result, class... Parameters>
List<Parameters...> parameters_in(const std::function<Result(Parameters...)>&);

/// The parameters of a function, a lambda, or a member function with its object first.
template <class Function>
struct Signature {
  using type = decltype(parameters_in(std::function(std::declval<Function>())));
};

template <class Class, class Result, class... Parameters, bool safe>
struct Signature<Result (Class::*)(Parameters...) noexcept(safe)> {
  using type = List<Class&, Parameters...>;
};

template <class Class, class Result, class... Parameters, bool safe>
struct Signature<Result (Class::*)(Parameters...) const noexcept(safe)> {
  using type = List<const Class&, Parameters...>;
};

/// What one call of an author's function may ask for, by the types of its parameters.
template <class Binding>
struct Offer {
  using Tensor = typename Binding::Tensor;

  Context& context;
  Binding& binding;
  void* layer;
  std::vector<Tensor*> tensors;
  std::size_t taken = 0;

  template <class Layer, class Parameter>
  decltype(auto) take() {
    using Plain = std::remove_cvref_t<Parameter>;
    if constexpr (std::same_as<Plain, Context>) {
      return (context);
    } else if constexpr (std::same_as<Plain, Layer> || std::is_base_of_v<Plain, Layer>) {
      return *static_cast<Layer*>(layer);
    } else if constexpr (std::same_as<Plain, std::vector<Tensor>> && !std::same_as<Plain, Tensor>) {
      std::vector<Tensor> rest;
      while (taken < tensors.size()) rest.push_back(*tensors[taken++]);
      return rest;
    } else if constexpr (std::convertible_to<Tensor&, Parameter>) {
      if (taken == tensors.size())
        throw std::invalid_argument("the function takes more than the " + std::to_string(taken) +
                                    " tensors that the case has for it");
      return *tensors[taken++];
    } else {
      static_assert(std::convertible_to<Binding&, Parameter>,
                    "a parameter must be a tensor, a vector of them, the Context, the binding or the layer");
      return (binding);
    }
  }

  template <class Layer, class Function, class... Parameters>
  std::vector<Tensor> call(const Function& function, List<Parameters...> /*parameters*/) {
    // Braces evaluate from left to right.
    std::tuple<decltype(take<Layer, Parameters>())...> arguments{take<Layer, Parameters>()...};
    std::vector<Tensor> results;
    if constexpr (std::is_void_v<decltype(std::apply(function, arguments))>) {
      std::apply(function, arguments);
    } else {
      gather(std::apply(function, arguments), results);
    }
    return results;
  }

  template <class Result>
  static void gather(Result&& result, std::vector<Tensor>& into) {
    if constexpr (std::convertible_to<Result, Tensor>) {
      into.push_back(std::forward<Result>(result));
    } else if constexpr (requires { result.begin(); }) {
      for (auto& each : result) gather(each, into);
    } else {
      std::apply([&](auto&... each) { (gather(each, into), ...); }, result);
    }
  }
};

template <class Binding>
using Call = std::function<std::vector<typename Binding::Tensor>(Offer<Binding>&)>;

template <class Binding, class Layer, class Function>
Call<Binding> erase_call(Function function) {
  return [function = std::move(function)](Offer<Binding>& offer) {
    return offer.template call<Layer>(function, typename Signature<Function>::type());
  };
}

template <class Binding>
struct Functions {
  Call<Binding> forward;
  Call<Binding> backward;
  std::function<void(void*, Weights<typename Binding::Tensor>&)> weights;
};

/// An engine may have no notion of rank, and drop or add leading axes of length 1.
inline Array with_rank_of(const Shape& wanted, const Array& array) {
  const auto trimmed = [](const Shape& shape) {
    return Shape(std::ranges::find_if(shape, [](std::int64_t length) { return length != 1; }), shape.end());
  };
  return Array(trimmed(wanted) == trimmed(array.shape()) ? wanted : array.shape(), array.type(),
               array.bytes().data());
}

template <class Binding>
class EvaluatorOn final : public Evaluator {
 public:
  using Tensor = typename Binding::Tensor;

  EvaluatorOn(std::shared_ptr<const Functions<Binding>> functions, Context& context, void* layer)
      : functions_(std::move(functions)), context_(context), layer_(layer) {}

  std::vector<Array> forward(std::vector<Named> arguments) override {
    if (!functions_->forward) throw std::invalid_argument("the layer declares no forward");
    outputs_.clear();
    tensors_.clear();
    binding_.reset();
    arguments_ = std::move(arguments);
    Offer<Binding> offer{context_, binding(), layer_, {}};
    for (const Named& argument : arguments_)
      offer.tensors.push_back(&make(argument.values, argument.differentiable() && context_.needs_backward()));
    outputs_ = functions_->forward(offer);
    if (offer.taken < arguments_.size())
      throw std::invalid_argument("the function does not take the tensor \"" + arguments_[offer.taken].name +
                                  '"');
    if constexpr (requires { &Binding::compute; }) binding().compute(outputs_);
    std::vector<Array> outputs;
    outputs.reserve(outputs_.size());
    for (const Tensor& output : outputs_) outputs.push_back(binding().read(output));
    return outputs;
  }

  std::vector<Named> backward(const std::vector<Array>& upstream, const std::vector<Array>& so_far) override {
    if constexpr (Differentiates<Binding>) {
      if (!functions_->backward) return differentiate(upstream);
    }
    Offer<Binding> offer{context_, binding(), layer_, {}};
    for (const Array& gradient : upstream) offer.tensors.push_back(&make(gradient, false));
    for (std::size_t i = 0; i < arguments_.size(); ++i) offer.tensors.push_back(&tensors_[i]);
    for (const Array& gradient : so_far) offer.tensors.push_back(&make(gradient, false));
    const std::vector<Tensor> results = functions_->backward(offer);
    const auto wanted = static_cast<std::size_t>(std::ranges::count_if(arguments_, &Named::differentiable));
    if (results.size() != wanted) {
      throw std::invalid_argument("backward returns " + std::to_string(results.size()) +
                                  " gradients, and the case declares " + std::to_string(wanted) +
                                  " inputs and parameters");
    }
    if constexpr (requires { &Binding::compute; }) binding().compute(results);
    std::vector<Named> gradients;
    for (const Named& argument : arguments_) {
      if (argument.differentiable()) gradients.push_back(gradient_of(argument, results[gradients.size()]));
    }
    for (const auto& entry : parameters()) {
      if (entry.gradient != nullptr) gradients.push_back(gradient_of(weight_of(entry), *entry.gradient));
    }
    return gradients;
  }

  std::vector<Weight> weights() override {
    std::vector<Weight> all;
    for (const Entry& entry : entries()) all.push_back(weight_of(entry));
    return all;
  }

  Array read(const void* address) override { return binding().read(*static_cast<const Tensor*>(address)); }

  void write([[maybe_unused]] void* address, [[maybe_unused]] const Array& values) override {
    if constexpr (requires { &Binding::write; }) binding().write(*static_cast<Tensor*>(address), values);
  }

 private:
  using Entry = typename Weights<Tensor>::Entry;

  Binding& binding() {
    if (binding_) return *binding_;
    if constexpr (std::constructible_from<Binding, Context&>) {
      return binding_.emplace(context_);
    } else {
      return binding_.emplace();
    }
  }

  Tensor& make(const Array& values, [[maybe_unused]] bool differentiable) {
    if constexpr (requires { binding().make(values, differentiable); }) {
      return tensors_.emplace_back(binding().make(values, differentiable));
    } else {
      return tensors_.emplace_back(binding().make(values));
    }
  }

  std::vector<Entry> entries() {
    Weights<Tensor> listed;
    if (functions_->weights) functions_->weights(layer_, listed);
    return std::move(listed.entries);
  }

  /// Tied ones once.
  std::vector<Entry> parameters() {
    std::vector<Entry> found = entries();
    std::set<const Tensor*> seen;
    std::erase_if(found, [&](const Entry& entry) {
      return entry.role != GRADGATE_PARAMETER || !seen.insert(entry.tensor).second;
    });
    return found;
  }

  Weight weight_of(const Entry& entry) {
    return {{entry.name, entry.role, binding().read(*entry.tensor)}, static_cast<void*>(entry.tensor)};
  }

  Named gradient_of(const Named& slot, const Tensor& gradient) {
    return {slot.name, slot.role, with_rank_of(slot.values.shape(), binding().read(gradient))};
  }

  std::vector<Named> differentiate(const std::vector<Array>& upstream) {
    std::vector<Named> slots;
    std::vector<Tensor> leaves;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (!arguments_[i].differentiable()) continue;
      slots.push_back(arguments_[i]);
      leaves.push_back(tensors_[i]);
    }
    for (const Entry& entry : parameters()) {
      slots.push_back(weight_of(entry));
      leaves.push_back(*entry.tensor);
    }
    std::vector<Tensor> outputs;
    std::vector<Tensor> arriving;
    for (std::size_t i = 0; i < upstream.size(); ++i) {
      if (!upstream[i].type().is_floating()) continue;
      outputs.push_back(outputs_[i]);
      arriving.push_back(make(upstream[i], false));
    }
    if (leaves.empty() || outputs.empty()) return {};
    const std::vector<std::optional<Tensor>> results = binding().differentiate(outputs, arriving, leaves);
    std::vector<Named> gradients;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (results.at(i)) gradients.push_back(gradient_of(slots[i], *results[i]));
    }
    return gradients;
  }

  std::shared_ptr<const Functions<Binding>> functions_;
  Context& context_;
  void* layer_;

  // Of the last forward. The tensors may point into the binding, so they go first.
  std::optional<Binding> binding_;
  std::vector<Named> arguments_;
  std::deque<Tensor> tensors_;  ///< Starts with one for each argument.
  std::vector<Tensor> outputs_;
};

template <class Binding>
MakeEvaluator evaluator_of(const std::shared_ptr<Functions<Binding>>& functions) {
  return [functions](Context& context, void* layer) -> std::unique_ptr<Evaluator> {
    return std::make_unique<EvaluatorOn<Binding>>(functions, context, layer);
  };
}

}  // namespace detail
}  // namespace gradgate::engine
