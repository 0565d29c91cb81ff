// Checks an engine of your own from C++20. Header-only, over <gradgate/c.h>; see docs/own-engine.md.
//
//   GRADGATE_ENGINE_PLUGIN(Mine, plugin) {
//     plugin.engines({"cpu", "gpu"});
//     plugin.op("matmul", [](my::Tensor a, my::Tensor b) { return my::matmul(a, b); })
//         .input("a", {3, 5}).input("b", {5, 4}).reference("reference.py:matmul");
//   }
//
// `Mine` is the binding, which describes the engine's tensor type. One is made for each forward and its
// backward, from a Context& if it takes one. Any of its functions may be static.
//
//   struct Mine {
//     using Tensor = my::Tensor;
//     Tensor make(const Array& values);       // Or with a second parameter, `bool differentiable`.
//     Array read(const Tensor& tensor);
//
//     // The rest is optional.
//     void write(Tensor& weight, const Array& values);    // In place. For the weights of layers.
//     void compute(const std::vector<Tensor>& results);   // For a lazy graph, before the results are read.
//     std::vector<std::optional<Tensor>> differentiate(const std::vector<Tensor>& outputs,
//         const std::vector<Tensor>& upstream, const std::vector<Tensor>& leaves);
//     static Device open(const std::string& engine);      // Throws if the engine is unavailable.
//     static constexpr bool has_float64 = true;           // It can make tensors of float64 arrays.
//   };
#pragma once

#include <deque>

#include "engine/callbacks.h"
#include "engine/case.h"
#include "engine/optimizer.h"

namespace gradgate::engine {

template <class Binding>
class Plugin {
 public:
  /// Each case runs on each; see Context::engine. The first is the reference of a case that names no other.
  void engines(std::vector<std::string> names) { engines_ = std::move(names); }
  /// The names of all the engine's operators and layers. --require-coverage fails for one that has no case.
  void registry(std::vector<std::string> names) { registry_ = std::move(names); }

  /// A function of tensors that gradgate owns.
  template <class Function>
  Case<Binding> op(const std::string& name, Function forward) {
    return Case<Binding>(add(name)).forward(std::move(forward));
  }

  /// A class that owns its weights. `create(context)` returns one, with weights that depend on Context::seed.
  template <class Create>
  auto layer(const std::string& name, Create create) {
    using Layer = std::invoke_result_t<Create, Context&>;
    detail::Definition& definition = add(name);
    definition.create = [create = std::move(create)](Context& context) {
      return std::shared_ptr<void>(new Layer(create(context)));
    };
    Case<Binding, Layer> made(definition);
    if constexpr (std::copy_constructible<Layer>) made.clone([](const Layer& layer) { return layer; });
    return made;
  }

  /// An optimiser's kernel, for one parameter. It takes the parameter, its gradient and a tensor for each
  /// name of `state`, which starts at zero. It returns the new parameter and then the new state; what it does
  /// not return, it has changed in place. See docs/optimisers.md.
  template <class Function>
  OptimizerCase<Binding, void> update(const std::string& name, const std::vector<std::string>& state,
                                      Function kernel) {
    detail::Definition& definition = add(name);
    definition.state = state;
    definition.updater = [call = detail::erase_call<Binding, void>(std::move(kernel)), count = state.size()](
                             Context& context, const std::vector<Array>&) {
      return std::make_unique<detail::KernelUpdater<Binding>>(context, call, count);
    };
    return OptimizerCase<Binding, void>(definition);
  }

  /// An optimiser that owns its state. `create(context, parameters)` returns one, given a std::vector of
  /// tensors that outlives it. `step` takes the optimiser and a std::vector of gradients, and changes those
  /// parameters. One binding lasts for the whole run.
  template <class Create, class Step>
  auto optimizer(const std::string& name, Create create, Step step) {
    using Optimizer = std::invoke_result_t<Create, Context&, std::vector<typename Binding::Tensor>&>;
    detail::Definition& definition = add(name);
    definition.updater = [create = std::move(create),
                          call = detail::erase_call<Binding, Optimizer>(std::move(step))](
                             Context& context, const std::vector<Array>& parameters) {
      return std::make_unique<detail::OwnUpdater<Binding, Optimizer>>(context, parameters, create, call);
    };
    return OptimizerCase<Binding, Optimizer>(definition);
  }

  /// For GRADGATE_ENGINE_PLUGIN.
  static const GradgatePlugin* exported(void (*declare)(Plugin&)) {
    // Never destroyed, since the engine's own statics may be gone by then.
    static Plugin* const plugin = new Plugin;
    static const GradgatePlugin described = [&] {
      try {
        declare(*plugin);
      } catch (const std::exception& error) {
        plugin->error_ = std::string("declaring its cases threw: ") + error.what();
      }
      GradgatePlugin made = plugin->describe();
      if constexpr (requires { &Binding::open; }) {
        made.open = [](std::size_t engine, GradgateReply* reply) {
          return detail::guarded(reply, [&] {
            const Device device = Binding::open(plugin->engines_.at(engine));
            reply->device(reply, device.name.c_str(), device.driver.c_str());
          });
        };
      }
      return made;
    }();
    return &described;
  }

 private:
  detail::Definition& add(const std::string& name) {
    detail::Definition& definition = definitions_.emplace_back();
    definition.name = name;
    definition.engines = &engines_;
    if constexpr (requires { Binding::has_float64; }) definition.has_float64 = Binding::has_float64;
    return definition;
  }

  const char* const* c_list(const std::vector<std::string>& names) {
    std::vector<const char*>& list = lists_.emplace_back(names.size() + 1);
    std::ranges::transform(names, list.begin(), [](const std::string& name) { return name.c_str(); });
    return list.data();
  }

  GradgatePlugin describe() {
    for (const detail::Definition& definition : definitions_) {
      GradgateCase& listed = cases_.emplace_back(detail::callbacks_for(definition));
      listed.tags = c_list(definition.tags);
      if (definition.state) listed.state = c_list(*definition.state);
      listed.declarations = texts_.emplace_back(definition.declarations.json()).c_str();
    }
    return {.version = GRADGATE_C_VERSION,
            .struct_size = sizeof(GradgatePlugin),
            .case_size = sizeof(GradgateCase),
            .cases = cases_.data(),
            .case_count = cases_.size(),
            .engine = nullptr,
            .engines = c_list(engines_),
            .open = nullptr,
            .registry = c_list(registry_),
            .error = error_.empty() ? nullptr : error_.c_str()};
  }

  std::vector<std::string> engines_{"reference"};
  std::vector<std::string> registry_;
  std::deque<detail::Definition> definitions_;
  std::string error_;

  // What the C structs point to.
  std::vector<GradgateCase> cases_;
  std::deque<std::vector<const char*>> lists_;
  std::deque<std::string> texts_;
};

}  // namespace gradgate::engine

/// Starts the one function of a plugin that declares its engines and cases, on a Plugin<Binding>& called
/// `plugin`.
// NOLINTBEGIN(bugprone-macro-parentheses): a type and a name.
#define GRADGATE_ENGINE_PLUGIN(Binding, plugin)                                    \
  static void gradgate_declare_cases(::gradgate::engine::Plugin<Binding>& plugin); \
  const GradgatePlugin* gradgate_c_plugin() {                                      \
    return ::gradgate::engine::Plugin<Binding>::exported(gradgate_declare_cases);  \
  }                                                                                \
  static void gradgate_declare_cases(::gradgate::engine::Plugin<Binding>& plugin)
// NOLINTEND(bugprone-macro-parentheses)
