// Registers LibTorch layers as cases. See docs/cpp.md.
//
//   GRADGATE_CASE("attention/latent") {
//     return gradgate::layer(LatentAttention(16, 2), torch::randn({2, 5, 16}));
//   }
#pragma once

#include <gradgate/detail/description.h>

#include <array>
#include <charconv>

namespace gradgate {

/// A layer, its example inputs and what its author declares. A case returns one, as this type.
using AnyLayer = detail::Description;

/// The result of gradgate::layer and gradgate::function. Each method declares one thing, and can be chained.
/// Callbacks take the module as `Impl&`, because they are also called on its clones;
/// member pointers work too.
template <class Impl, class Forward>
class Layer {
 public:
  Layer(std::shared_ptr<Impl> module, Forward forward) : forward_(std::move(forward)) {
    description_.module = std::move(module);
  }

  /// Adds a set of inputs, for instance one that takes another branch.
  template <class... Args>
  Layer& example(Args... inputs) {
    description_.examples.push_back(detail::make_example<Impl>(forward_, std::move(inputs)...));
    return *this;
  }

  /// The input at this position, counted from 0, is neither moved nor differentiated: a mask or a target.
  Layer& constant(std::size_t input) {
    description_.constants.push_back(input);
    return *this;
  }

  // What the layer is meant to compute. See docs/intent.md.

  /// Outputs and gradients match those of `plain(module, inputs...)`, run in float64. `plain` may also be a
  /// module with the same tensor names, or another gradgate::layer. With `as_built`, the two need agree only
  /// at the parameters that the case builds.
  template <class Plain>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a module or a callable is moved from.
  Layer& reference(Plain plain, bool as_built = false) {
    if constexpr (std::convertible_to<Plain, AnyLayer>) {
      const AnyLayer other = plain;
      description_.reference_module = other.module;
      description_.reference = [forward = other.examples.front().forward](
                                   torch::nn::Module& module, const detail::Example&,
                                   const Tensors& tensors) { return forward(module, tensors); };
    } else if constexpr (requires { detail::share(std::move(plain)); }) {
      description_.reference_module = detail::share(std::move(plain));
      using Other = detail::ImplOf<Plain>;
      description_.reference = on_inputs<Other, detail::ForwardSignature<Other>>(
          [](Other& other, auto&... inputs) -> decltype(other.forward(inputs...)) {
            return other.forward(inputs...);
          });
    } else {
      description_.reference_module = nullptr;
      description_.reference = on_inputs<Impl, detail::Signature<Plain>>(std::move(plain));
    }
    description_.declared.reference = true;
    description_.declared.reference_as_built = as_built;
    return *this;
  }

  /// Names the axes of each tensor input, then each floating output: "batch time _, batch -> batch _".
  /// No sample along an axis named `batch` moves another.
  Layer& axes(const std::string& names) {
    description_.declared.axes = names;
    return *this;
  }

  /// Outputs with no `batch` axis, and their gradients, are the sum over any split of the batch.
  Layer& additive() {
    description_.declared.additive = true;
    return *this;
  }

  /// No output that has a `time` axis moves with a later input.
  Layer& causal() {
    description_.declared.causal = true;
    return *this;
  }

  /// The input at this position is true at real positions. Values at the rest move nothing that is real.
  Layer& padding(std::size_t mask) {
    description_.declared.padding = detail::TensorVisitor::argument_name(mask);
    return constant(mask);
  }

  /// Positions with different values of the input at this position do not move each other.
  Layer& segments(std::size_t ids) {
    description_.declared.segments = detail::TensorVisitor::argument_name(ids);
    return constant(ids);
  }

  /// `step(module, chunks..., state)` returns a pair of the outputs and the next state, and the first state
  /// is `State()`. Any cutting of `time` gives the whole pass's outputs.
  template <class State = torch::Tensor, class Step>
  Layer& incremental(Step step) {
    description_.step = [step = std::move(step)](torch::nn::Module& module, const detail::Example& example,
                                                 const Tensors& tensors, std::any& state) {
      State before = state.has_value() ? std::any_cast<State>(state) : State();
      const auto advance = [&]<class... Chunks>(Chunks&... chunks)
        requires std::invocable<const Step&, Impl&, Chunks&..., State&>
      {
        auto [outputs, after] = std::invoke(step, dynamic_cast<Impl&>(module), chunks..., before);
        state = State(std::move(after));
        return detail::outputs_in(std::move(outputs));
      };
      return detail::call_with<detail::NamedTensors, typename detail::Signature<Step>::type, 1>(
          advance, example.holding(tensors));
    };
    description_.declared.incremental = true;
    return *this;
  }

  /// `name` is a parameter of the GRADGATE_SWEEP. With each of these values the layer passes its contracts,
  /// and the parameter changes its outputs, gradients or state.
  Layer& options(const std::string& name, const std::vector<double>& values) {
    detail::Option& option = description_.declared.options.emplace_back(detail::Option{name, {}});
    for (const double value : values) {
      std::array<char, 32> text{};
      option.values.emplace_back(text.data(),
                                 std::to_chars(text.data(), text.data() + text.size(), value).ptr);
    }
    return *this;
  }

  /// `drop(module)` discards what the layer has derived from its weights.
  template <class Drop>
  Layer& flush(Drop drop) {
    description_.flush = on_module(std::move(drop));
    return *this;
  }

  /// The gradients of these tensors (of all, if none is named) are meant to differ from the true slopes.
  /// They are verified with detached values held constant. Only a hand-written backward is excused.
  Layer& surrogate(const std::string& reason, const std::vector<std::string>& tensors = {}) {
    description_.declared.surrogate = {reason, tensors};
    return *this;
  }

  /// This contract is expected to fail on these engines (on all, if none is named).
  /// Passing is then a failure.
  Layer& known_failure(const std::string& contract, const std::string& reason,
                       const std::vector<std::string>& engines = {},
                       const std::vector<std::string>& tensors = {}) {
    description_.declared.known_failures.push_back({contract, reason, engines, tensors});
    return *this;
  }

  /// The gradients of these tensors (of all, if none is named) may be off by this relative error, and no
  /// more.
  Layer& tolerance(double bound, const std::string& reason, const std::vector<std::string>& tensors = {}) {
    description_.declared.tolerances.push_back({bound, reason, tensors});
    return *this;
  }

  /// Warnings of this kind are meant, and become notes.
  Layer& expected_warning(const std::string& kind, const std::string& reason) {
    description_.declared.expected_warnings[kind] = reason;
    return *this;
  }

  /// The layer is meant only for inputs of the examples' shapes.
  Layer& fixed_shapes() {
    description_.declared.fixed_shapes = true;
    return *this;
  }

  /// There is no gradient to check. The forward is still compared, resized, and given other values.
  Layer& forward_only() {
    description_.declared.forward_only = true;
    return *this;
  }

  /// The values of the input at this position lie between these bounds, either of which may be infinite.
  Layer& domain(std::size_t input, double low, double high) {
    const auto finite = [](double bound) { return std::isinf(bound) ? std::nullopt : std::optional(bound); };
    description_.declared.domains.push_back(
        {detail::TensorVisitor::argument_name(input), finite(low), finite(high)});
    return *this;
  }

  /// Forward is meant to change its inputs.
  Layer& writes_inputs() {
    description_.declared.writes_inputs = true;
    return *this;
  }

  /// Forward is meant to change its parameters.
  Layer& writes_parameters() {
    description_.declared.writes_parameters = true;
    return *this;
  }

  /// One forward and backward may allocate at most this much.
  Layer& allocation_budget(std::int64_t bytes) {
    description_.declared.allocation_budget = bytes;
    return *this;
  }

  // Views of its state that the layer writes itself, for the `surface` contract. <gradgate/surface.h> has a
  // correct function of the same name for each.

  /// `get(module)` returns the number of elements.
  template <class Get>
  Layer& count(Get get) {
    description_.count = on_module(std::move(get));
    return *this;
  }

  /// `get(module)` returns every element in one tensor.
  template <class Get>
  Layer& flat_vector(Get get) {
    description_.flat_vector = on_module(std::move(get));
    return *this;
  }

  /// `set(module, tensor)` is the inverse of the flat vector.
  template <class Set>
  Layer& set_flat_vector(Set set) {
    description_.set_flat_vector = on_module(std::move(set));
    return *this;
  }

  /// `get(module)` returns a std::vector of tensors that, end to end, make up the flat vector.
  template <class Get>
  Layer& chunks(Get get) {
    description_.chunks = on_module(std::move(get));
    return *this;
  }

  /// `get(module)` returns the gradients in one tensor, aligned with the flat vector.
  template <class Get>
  Layer& flat_gradient(Get get) {
    description_.flat_gradient = on_module(std::move(get));
    return *this;
  }

  operator AnyLayer() const { return description_; }

 private:
  using Tensors = std::vector<torch::Tensor>;

  template <class Module, class Signature, class Call>
  static auto on_inputs(Call call) {
    return [call = std::move(call)](torch::nn::Module& module, const detail::Example& example,
                                    const Tensors& tensors) {
      const auto run = [&]<class... Given>(Given&... given)
        requires std::invocable<const Call&, Given&...>
      { return detail::outputs_in(std::invoke(call, given...)); };
      const auto run_on_module = [&]<class... Given>(Given&... given)
        requires std::invocable<const Call&, Module&, Given&...>
      { return run(dynamic_cast<Module&>(module), given...); };
      using Parameters = typename Signature::type;
      // A function has no module to pass.
      if constexpr (std::same_as<Module, detail::NoModule>) {
        return detail::call_with<detail::NamedTensors, Parameters, 0>(run, example.holding(tensors));
      } else {
        return detail::call_with<detail::NamedTensors, Parameters, 1>(run_on_module,
                                                                      example.holding(tensors));
      }
    };
  }

  template <class Callback>
  static auto on_module(Callback callback) {
    return [callback = std::move(callback)](torch::nn::Module& module, const auto&... arguments) {
      return std::invoke(callback, dynamic_cast<Impl&>(module), arguments...);
    };
  }

  Forward forward_;
  detail::Description description_;
};

/// Checks `forward(*module, inputs...)`. `module` is a module holder, a shared pointer or a module by value.
/// Inputs and results are tensors, or tuples, vectors, maps and optionals of them;
/// other inputs pass as given.
template <class Module, class Forward, class... Args>
  requires std::invocable<Forward&, detail::ImplOf<Module>&, Args&...>
auto layer(Module module, Forward forward, Args... inputs) {
  Layer<detail::ImplOf<Module>, Forward> made(detail::share(std::move(module)), std::move(forward));
  made.example(std::move(inputs)...);
  return made;
}

/// Checks `module->forward(inputs...)`.
template <class Module, class... Args>
auto layer(Module module, Args... inputs) {
  Layer<detail::ImplOf<Module>, detail::CallForward> made(detail::share(std::move(module)), {});
  made.example(std::move(inputs)...);
  return made;
}

/// Checks `callable(inputs...)`.
template <class Callable, class... Args>
  requires std::invocable<Callable&, Args&...>
auto function(Callable callable, Args... inputs) {
  auto forward = [callable = std::move(callable)](detail::NoModule&, auto&... arguments) mutable {
    return callable(arguments...);
  };
  return gradgate::layer(detail::NoModule(), std::move(forward), std::move(inputs)...);
}

/// Checks `Function::apply(inputs...)`.
template <class Function, class... Args>
  requires std::derived_from<Function, torch::autograd::Function<Function>>
auto function(Args... inputs) {
  return gradgate::function([](auto&... arguments) { return Function::apply(arguments...); },
                            std::move(inputs)...);
}

/// GRADGATE_CASE as a function, for cases made in a loop. Returns true, so that it can initialise a static.
inline bool add_case(std::string name, std::function<AnyLayer()> factory,
                     std::vector<std::string> tags = {}) {
  return detail::add_case(GRADGATE_BUILD_STAMP, std::move(name), std::move(tags), std::move(factory));
}

/// The parameters of a sweep, by name.
using SweepValues = detail::Point;

/// GRADGATE_SWEEP as a function.
inline bool add_sweep(std::string name, const std::vector<detail::Swept>& sweep,
                      std::function<AnyLayer(const SweepValues&)> factory,
                      std::vector<std::string> tags = {}) {
  return detail::add_sweep(GRADGATE_BUILD_STAMP, std::move(name), std::move(tags), sweep, std::move(factory));
}

}  // namespace gradgate

/// GRADGATE_CASE("name", "tag"...) { return gradgate::layer(...); }
/// The body runs once for each instance that a contract needs, with LibTorch's generator freshly seeded. It
/// builds on the CPU; gradgate moves the layer and its inputs to each engine.
#define GRADGATE_CASE(...) GRADGATE_DETAIL_CASE(C10_ANONYMOUS_VARIABLE(gradgate_case_), __VA_ARGS__)

#define GRADGATE_DETAIL_CASE(factory, name, ...)                             \
  static ::gradgate::AnyLayer factory();                                     \
  [[maybe_unused]] static const bool C10_CONCATENATE(factory, _registered) = \
      ::gradgate::add_case(name, factory, {__VA_ARGS__});                    \
  static ::gradgate::AnyLayer factory()

/// GRADGATE_SWEEP("name", {"length", {16, 1, 17}}, {"causal", {true, false}}) { ... point.at("length") ... }
/// A case whose parameters range over these numbers. The first of each is its default.
#define GRADGATE_SWEEP(...) GRADGATE_DETAIL_SWEEP(C10_ANONYMOUS_VARIABLE(gradgate_case_), __VA_ARGS__)

#define GRADGATE_DETAIL_SWEEP(factory, name, ...)                            \
  static ::gradgate::AnyLayer factory(const ::gradgate::SweepValues& point); \
  [[maybe_unused]] static const bool C10_CONCATENATE(factory, _registered) = \
      ::gradgate::add_sweep(name, {__VA_ARGS__}, factory);                   \
  static ::gradgate::AnyLayer factory(const ::gradgate::SweepValues& point)
