// One call of an operator, as the dispatcher hands it over.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>
#include <string>
#include <vector>

namespace gradgate::libtorch {

enum class OperatorKind {
  compute,    ///< Returns new tensors.
  in_place,   ///< Writes to an argument.
  view,       ///< May return its argument's memory, or changes only its shape.
  draw,       ///< Fills a tensor with random numbers, and does nothing else.
  composite,  ///< Is made of other operators, and some may be draws.
};

/// What the schema of an operator says.
struct OperatorTraits {
  std::string name;  ///< Such as "aten::mm".
  OperatorKind kind = OperatorKind::compute;
  bool made_of_operators = false;
  bool random = false;
  bool returns_tensors = false;
  bool fused_dropout = false;
  bool mixes_freely = false;   ///< Takes tensors of any types and devices together.
  bool looks_up_rows = false;  ///< An embedding: argument 0 is the table, and `padding_index` is set.
  std::size_t padding_index = 0;
  std::size_t results = 0;
  struct Argument {
    bool written = false;
    bool is_dtype = false;
    bool is_device = false;
    bool host_only = false;      ///< LibTorch wants it on the CPU, wherever the others are.
    bool enables_draws = false;  ///< A composite draws nothing if this is zero or false.
  };
  std::vector<Argument> arguments;
};

OperatorTraits read_traits(const c10::OperatorHandle& op);

struct OperatorCall {
  const c10::OperatorHandle& op;
  const OperatorTraits& traits;
  torch::jit::Stack& stack;

  /// Valid until the operator runs.
  std::span<c10::IValue> arguments() const { return std::span(stack).last(traits.arguments.size()); }
  /// Valid after it has run.
  std::span<c10::IValue> results() const { return std::span(stack).last(traits.results); }
};

/// Calls `visit` on each defined tensor in a value or list.
template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
  }
}

/// Replaces each defined tensor by `replace(tensor)`. A list is copied, because the caller may own it.
template <class Replace>
void replace_tensors(c10::IValue& value, const Replace& replace) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replace(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    const auto list = value.toList().copy();
    for (std::size_t i = 0; i < list.size(); ++i) {
      c10::IValue item = list.get(i);
      replace_tensors(item, replace);
      list.set(i, std::move(item));
    }
    value = list;
  }
}

}  // namespace gradgate::libtorch
