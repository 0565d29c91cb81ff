// How an operator of LibTorch's is defined for the engines: one function, and one line that names it.
#pragma once

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace gradgate::bridge {

using at::Scalar;
using at::Tensor;
using Ints = std::vector<std::int64_t>;
using Tensors = std::vector<Tensor>;

/// Stands for an argument that makes no difference.
struct Unused {};

/// Thrown, before anything is written, for arguments that an operator leaves to a counted fallback.
struct Declined : std::runtime_error {
  Declined() : std::runtime_error("the engines have no kernel for these arguments") {}
};

enum class Kind {
  /// Runs below autograd, and LibTorch's formula gives its derivative.
  /// Falls back for dtypes that kernels lack.
  primitive,
  /// The same, but is called whatever the dtypes.
  any_dtype,
  /// Runs above autograd, which differentiates the operators that it calls. Must not launch kernels on
  /// anything
  /// that needs a gradient, and cannot decline.
  composite,
};

using Arguments = c10::ArrayRef<c10::IValue>;
using Results = c10::SmallVector<c10::IValue, 4>;
using Body = std::function<Results(Arguments)>;

void define_boxed(const std::string& name, Body body, Kind kind);

/// For an operator that touches no elements, so that the CPU's own code serves.
void borrow_from_cpu(const std::string& name);

/// The body of the operator of which `schema` is the in-place or out= variant; null if none is defined.
const Body* functional_variant(const c10::FunctionSchema& schema);

/// Whether kernels know the dtype of every tensor among `arguments` that is on an engine.
bool computable(Arguments arguments);

/// None becomes an undefined Tensor, an empty list, or an empty optional.
template <class T>
T unbox(const c10::IValue& value);

Results box(const Tensors& tensors);
Results box(const Tensor& tensor);
Results box(const Scalar& scalar);
Results box(bool truth);

template <class Result, class... Parameters>
Body boxed(std::function<Result(Parameters...)> function) {
  return [function = std::move(function)](Arguments arguments) {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return box(function(unbox<std::decay_t<Parameters>>(arguments.at(i))...));
    }(std::index_sequence_for<Parameters...>());
  };
}

/// `name` is as in LibTorch's schemas, such as "sum.dim_IntList". The function takes the schema's arguments
/// in order, and may leave out the last ones; several results are returned as Tensors. The in-place and out=
/// variants follow by themselves.
template <class Function>
void define(const std::string& name, Function function, Kind kind = Kind::primitive) {
  define_boxed(name, boxed(std::function(std::move(function))), kind);
}

template <class Function>
void compose(const std::string& name, Function function) {
  define(name, std::move(function), Kind::composite);
}

/// Registers every family below, and the fallback.
void define_operators();

void define_activations();
void define_convolutions();
void define_indexing();
void define_linear();
void define_losses();
void define_norms();
void define_pointwise();
void define_pooling();
void define_recurrent();
void define_reductions();
void define_sampling();
void define_shapes();
void define_storage();
void define_transfers();

}  // namespace gradgate::bridge
