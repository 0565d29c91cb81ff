// What gradgate::layer hands to the library. Not part of the public interface.
#pragma once

#include <gradgate/detail/arguments.h>
#include <gradgate/detail/declarations.h>
#include <gradgate/version.h>
#include <torch/torch.h>

#include <any>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gradgate::detail {

struct NamedTensor {
  std::string name;
  torch::Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

template <class Result, class... Args>
using Method = std::function<Result(torch::nn::Module&, Args...)>;

struct Example {
  std::size_t arguments = 0;
  NamedTensors inputs;
  /// Runs the layer with these tensors in the place of `inputs`.
  Method<NamedTensors, const std::vector<torch::Tensor>&> forward;
  /// Copies of the arguments that hold these tensors.
  std::function<std::vector<Argument>(const std::vector<torch::Tensor>&)> holding;
};

struct Description {
  std::shared_ptr<torch::nn::Module> module;
  std::vector<Example> examples;
  std::vector<std::size_t> constants;
  Declarations declared;
  Method<void> flush;
  Method<std::int64_t> count;
  Method<torch::Tensor> flat_vector;
  Method<void, const torch::Tensor&> set_flat_vector;
  Method<std::vector<torch::Tensor>> chunks;
  Method<torch::Tensor> flat_gradient;
  /// Runs on `reference_module`, or if there is none on the layer's own.
  Method<NamedTensors, const Example&, const std::vector<torch::Tensor>&> reference;
  std::shared_ptr<torch::nn::Module> reference_module;
  /// Replaces the state, which is empty at first.
  Method<NamedTensors, const Example&, const std::vector<torch::Tensor>&, std::any&> step;
};

/// One parameter of a sweep. The first value is its default.
struct Swept {
  std::string name;
  std::vector<double> values;
};

using Point = std::map<std::string, double>;

/// Stands in for the module of a free function.
struct NoModule : torch::nn::Module {};

/// `stamp` is the GRADGATE_BUILD_STAMP of the caller.
bool add_case(const char* stamp, std::string name, std::vector<std::string> tags,
              std::function<Description()> factory);
bool add_sweep(const char* stamp, std::string name, std::vector<std::string> tags,
               const std::vector<Swept>& sweep, std::function<Description(const Point&)> factory);

/// Lists the tensors of an argument or result, or replaces them in the same order.
class TensorVisitor {
 public:
  TensorVisitor() = default;
  explicit TensorVisitor(const std::vector<torch::Tensor>& replacements) : replacements_(&replacements) {}

  template <bool IsOutput, class T>
  void visit(T& value, const std::string& name) {
    if constexpr (std::same_as<T, torch::Tensor>) {
      visit_tensor(value, name);
    } else if constexpr (std::same_as<T, const torch::Tensor>) {
      torch::Tensor handle = value;
      visit_tensor(handle, name);
    } else if constexpr (requires { value.has_value(), *value; }) {
      if (value.has_value()) visit<IsOutput>(*value, name);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::size_t index = 0;
      std::apply([&](auto&... parts) { (visit<IsOutput>(parts, indexed(name, index++)), ...); }, value);
    } else if constexpr (requires { name + value.begin()->first; }) {
      for (auto& [key, part] : value) visit<IsOutput>(part, keyed(name, key));
    } else if constexpr (requires { name + value.begin()->key(); }) {
      for (auto& item : value) visit<IsOutput>(item.value(), keyed(name, item.key()));
    } else if constexpr (std::ranges::range<T>) {
      if constexpr (!std::is_arithmetic_v<std::ranges::range_value_t<T>>) {
        std::size_t index = 0;
        for (auto& part : value) visit<IsOutput>(part, indexed(name, index++));
      }
    } else if constexpr (IsOutput && std::same_as<T, torch::nn::utils::rnn::PackedSequence>) {
      visit<IsOutput>(value.data(), keyed(name, "data"));
    } else {
      static_assert(!IsOutput || std::is_scalar_v<T>,
                    "gradgate cannot find the tensors in this result: give gradgate::layer a forward lambda "
                    "that returns them as a tensor, tuple, vector or map");
    }
  }

  template <class... Args>
  void visit_arguments(Args&... arguments) {
    [[maybe_unused]] std::size_t index = 0;
    (visit<false>(arguments, argument_name(index++)), ...);
  }

  static std::string argument_name(std::size_t index);

  NamedTensors found;

 private:
  void visit_tensor(torch::Tensor& tensor, const std::string& name);
  static std::string indexed(const std::string& name, std::size_t index);
  static std::string keyed(const std::string& name, const std::string& key);

  const std::vector<torch::Tensor>* replacements_ = nullptr;
  std::size_t replaced_ = 0;
};

template <class Result>
NamedTensors outputs_in(Result result) {
  TensorVisitor outputs;
  outputs.visit<true>(result, "output");
  return std::move(outputs.found);
}

template <class Impl, class Forward, class... Args>
Example make_example(const Forward& forward, Args... arguments) {
  TensorVisitor inputs;
  inputs.visit_arguments(arguments...);
  // The arguments are parameters of this lambda so that each call has copies of its own.
  auto call = [forward = forward](Impl& module, const std::vector<torch::Tensor>& tensors,
                                  Args... copies) mutable {
    TensorVisitor(tensors).visit_arguments(copies...);
    return outputs_in(forward(module, copies...));
  };
  auto hold = [](const std::vector<torch::Tensor>& tensors, Args... copies) {
    TensorVisitor(tensors).visit_arguments(copies...);
    return std::vector<Argument>{Argument(std::in_place, copies)...};
  };
  return {sizeof...(Args), std::move(inputs.found),
          [call, arguments...](torch::nn::Module& module, const std::vector<torch::Tensor>& tensors) mutable {
            return call(dynamic_cast<Impl&>(module), tensors, arguments...);
          },
          [hold, arguments...](const std::vector<torch::Tensor>& tensors) {
            return hold(tensors, arguments...);
          }};
}

template <class Impl>
std::shared_ptr<Impl> share(torch::nn::ModuleHolder<Impl>&& holder) {
  return holder.is_empty() ? nullptr : holder.ptr();
}

template <class Impl>
std::shared_ptr<Impl> share(std::shared_ptr<Impl> module) {
  return module;
}

template <std::derived_from<torch::nn::Module> Impl>
std::shared_ptr<Impl> share(Impl module) {
  return std::make_shared<Impl>(std::move(module));
}

template <class Module>
using ImplOf = typename decltype(share(std::declval<Module>()))::element_type;

struct CallForward {
  template <class Impl, class... Args>
  auto operator()(Impl& module, Args&... arguments) const {
    static_assert(
        requires { module.forward(arguments...); },
        "gradgate::layer: the module's forward does not take these inputs; a forward lambda must take the "
        "module's implementation by reference, and then the inputs");
    return module.forward(arguments...);
  }
};

}  // namespace gradgate::detail
