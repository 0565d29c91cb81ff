#include "engines/bridge/operators.h"

#include <torch/library.h>

#include <algorithm>
#include <map>

#include "engines/bridge/fallback.h"
#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

struct Definition {
  c10::OperatorHandle op;
  Body body;
  Kind kind;
};

/// Never destroyed, as operators may run until the process ends.
struct Registry {
  torch::Library aten{torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__};
  torch::Library any{torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__};
  std::multimap<std::string, Definition> definitions;  ///< By name without the overload, such as "aten::sum".
};

Registry& registry() {
  static auto* all = new Registry;
  return *all;
}

struct Kernel : c10::OperatorKernel {
  explicit Kernel(const Definition& defined) : definition(defined) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) const {
    const Arguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
    if (definition.kind == Kind::primitive && !computable(arguments)) return run_on_cpu(op, stack);
    try {
      Results results = definition.body(arguments);
      torch::jit::drop(*stack, arguments.size());
      for (c10::IValue& result : results) stack->push_back(std::move(result));
    } catch (const Declined&) {
      if (definition.kind == Kind::composite) throw;
      run_on_cpu(op, stack);
    } catch (const OutOfMemory& error) {
      rethrow_for_torch(error);
    }
  }

  const Definition& definition;
};

void call_cpu_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.callBoxedForDispatchKey(c10::DispatchKey::CPU, *stack);
}

bool same_inputs(const c10::FunctionSchema& functional, const c10::FunctionSchema& variant) {
  const auto& given = variant.arguments();
  const auto outs = std::ranges::find_if(given, &c10::Argument::is_out);
  return std::equal(given.begin(), outs, functional.arguments().begin(), functional.arguments().end(),
                    [](const c10::Argument& a, const c10::Argument& b) { return *a.type() == *b.type(); });
}

template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<std::optional<T>> = true;

}  // namespace

void define_boxed(const std::string& name, Body body, Kind kind) {
  const std::size_t dot = name.find('.');
  const std::string base = "aten::" + name.substr(0, dot);
  const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
  // Another version of LibTorch may lack the operator, and then nothing can call it.
  const auto op = c10::Dispatcher::singleton().findSchema({base, overload});
  if (!op) return;
  const Definition& definition =
      registry().definitions.emplace(base, Definition{*op, std::move(body), kind})->second;
  const auto add = [&](c10::DispatchKey key) {
    auto kernel = torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(definition));
    registry().aten.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  };
  add(c10::DispatchKey::PrivateUse1);
  if (kind == Kind::composite) add(c10::DispatchKey::AutogradPrivateUse1);
}

void borrow_from_cpu(const std::string& name) {
  auto kernel = torch::CppFunction::makeFromBoxedFunction<call_cpu_kernel>();
  registry().aten.impl(name.c_str(), torch::dispatch(c10::DispatchKey::PrivateUse1, std::move(kernel)));
}

const Body* functional_variant(const c10::FunctionSchema& schema) {
  std::string name = schema.name();
  if (name.ends_with('_')) name.pop_back();
  const auto [first, last] = registry().definitions.equal_range(name);
  for (auto entry = first; entry != last; ++entry) {
    if (same_inputs(entry->second.op.schema(), schema)) return &entry->second.body;
  }
  return nullptr;
}

bool computable(Arguments arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor()) {
      const Tensor& tensor = argument.toTensor();
      if (tensor.defined() && on_engine(tensor) && !engine_type(tensor.scalar_type())) return false;
    } else if (argument.isTensorList() && !computable(argument.toListRef())) {
      return false;
    }
  }
  return true;
}

template <class T>
T unbox(const c10::IValue& value) {
  if constexpr (std::is_same_v<T, Unused>) {
    return {};
  } else if constexpr (is_optional<T>) {
    return value.isNone() ? T() : T(unbox<typename T::value_type>(value));
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return value.isNone() ? Tensor() : value.toTensor();
  } else if constexpr (std::is_same_v<T, Value>) {
    return value.isTensor() ? Value(value.toTensor()) : Value(value.toScalar());
  } else if constexpr (std::is_same_v<T, double>) {
    return value.toScalar().toDouble();
  } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Tensors> ||
                       std::is_same_v<T, std::vector<bool>>) {
    T items;
    if (value.isNone()) return items;
    for (const c10::IValue& item : value.toListRef()) items.push_back(unbox<typename T::value_type>(item));
    return items;
  } else {
    return value.to<T>();
  }
}

template Unused unbox(const c10::IValue&);
template Tensor unbox(const c10::IValue&);
template Tensors unbox(const c10::IValue&);
template Scalar unbox(const c10::IValue&);
template Value unbox(const c10::IValue&);
template Ints unbox(const c10::IValue&);
template bool unbox(const c10::IValue&);
template double unbox(const c10::IValue&);
template std::int64_t unbox(const c10::IValue&);
template std::string unbox(const c10::IValue&);
template std::vector<bool> unbox(const c10::IValue&);
template c10::Device unbox(const c10::IValue&);
template c10::Storage unbox(const c10::IValue&);
template std::optional<bool> unbox(const c10::IValue&);
template std::optional<double> unbox(const c10::IValue&);
template std::optional<std::int64_t> unbox(const c10::IValue&);
template std::optional<std::string> unbox(const c10::IValue&);
template std::optional<Value> unbox(const c10::IValue&);
template std::optional<at::Generator> unbox(const c10::IValue&);
template std::optional<at::MemoryFormat> unbox(const c10::IValue&);
template std::optional<at::ScalarType> unbox(const c10::IValue&);

Results box(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }
Results box(const Tensor& tensor) { return {c10::IValue(tensor)}; }
Results box(const Scalar& scalar) { return {c10::IValue(scalar)}; }
Results box(bool truth) { return {c10::IValue(truth)}; }

void define_operators() {
  for (auto define_family :
       {define_activations, define_convolutions, define_indexing, define_linear, define_losses, define_norms,
        define_pointwise, define_pooling, define_recurrent, define_reductions, define_sampling, define_shapes,
        define_storage, define_transfers}) {
    define_family();
  }
  // LibTorch resolves a lazy sign by a copy, so copies must be handed such tensors as they are.
  for (const char* name : {"_copy_from", "_copy_from_and_resize"}) {
    for (const c10::DispatchKey key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative})
      registry().aten.impl(name, torch::dispatch(key, torch::CppFunction::makeFallthrough()));
  }
  registry().any.fallback(torch::CppFunction::makeFromBoxedFunction<run_undefined>());
}

}  // namespace gradgate::bridge
