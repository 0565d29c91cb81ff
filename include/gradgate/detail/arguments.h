// Hands an example's arguments to a function that was declared after their types were forgotten.
// Not part of the public interface.
#pragma once

#include <torch/torch.h>

#include <any>
#include <array>
#include <concepts>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>

namespace gradgate::detail {

class Argument {
 public:
  template <class T>
  Argument(std::in_place_t, const T& value) : value_(value) {
    if constexpr (std::is_arithmetic_v<T>) number_ = value;
  }

  /// Converts between numbers, and from a tensor or a literal, as a call would.
  template <class T>
  T as(std::size_t position) const {
    if (const T* same = std::any_cast<T>(&value_)) return *same;
    if constexpr (std::is_arithmetic_v<T>) {
      if (number_) return static_cast<T>(*number_);
    } else if constexpr (std::convertible_to<torch::Tensor, T>) {
      if (const auto* tensor = std::any_cast<torch::Tensor>(&value_)) return *tensor;
    } else if constexpr (std::convertible_to<const char*, T>) {
      if (const auto* text = std::any_cast<const char*>(&value_)) return *text;
    }
    throw std::invalid_argument("input" + std::to_string(position) + " is a " +
                                c10::demangle(value_.type().name()) + ", but the reference or step takes a " +
                                c10::demangle(typeid(T).name()));
  }

 private:
  std::any value_;
  std::optional<long double> number_;
};

template <class Result, class... Taken>
std::tuple<std::decay_t<Taken>...> parameters_in(std::function<Result(Taken...)>);
template <class Result, class Class, class... Taken>
std::tuple<Class*, std::decay_t<Taken>...> parameters_in(Result (Class::*)(Taken...));
template <class Result, class Class, class... Taken>
std::tuple<Class*, std::decay_t<Taken>...> parameters_in(Result (Class::*)(Taken...) const);

/// What a generic or overloaded function is taken to accept: a module and a few tensors.
using Untyped = decltype(std::tuple_cat(std::array<torch::Tensor, 9>()));

template <class Call>
struct Signature {
  using type = Untyped;
};
template <class Call>
  requires std::is_member_function_pointer_v<Call>
struct Signature<Call> {
  using type = decltype(parameters_in(std::declval<Call>()));
};
template <class Call>
  requires requires(Call call) { std::function{call}; }
struct Signature<Call> {
  using type = decltype(parameters_in(std::function{std::declval<Call>()}));
};

template <class Impl>
struct ForwardSignature : Signature<void*> {};
template <class Impl>
  requires requires { parameters_in(&Impl::forward); }
struct ForwardSignature<Impl> : Signature<decltype(&Impl::forward)> {};

/// Returns `call(arguments...)`, each converted to its entry in the tuple `Parameters`, from `Next` on.
template <class Result, class Parameters, std::size_t Next, class Call, class... Taken>
Result call_with(const Call& call, std::span<const Argument> arguments, Taken&... taken) {
  constexpr std::size_t position = sizeof...(Taken);
  if (position == arguments.size()) {
    if constexpr (std::invocable<const Call&, Taken&...>) return call(taken...);
  } else if constexpr (Next < std::tuple_size_v<Parameters>) {
    auto next = arguments[position].template as<std::tuple_element_t<Next, Parameters>>(position);
    return call_with<Result, Parameters, Next + 1>(call, arguments, taken..., next);
  }
  throw std::invalid_argument("the reference or step cannot be called with the example's " +
                              std::to_string(arguments.size()) + " inputs");
}

}  // namespace gradgate::detail
