#include "engines/bridge/fallback.h"

#include <ATen/native/CPUFallback.h>

#include <algorithm>

#include "engines/bridge/counters.h"
#include "engines/bridge/operators.h"
#include "engines/bridge/storage.h"

namespace gradgate::bridge {
namespace {

using torch::jit::Stack;

bool in_place(const c10::FunctionSchema& schema) { return schema.name().ends_with('_'); }

/// Computes the functional operator, and copies its results into the first argument or the out= arguments.
void run_variant(const c10::FunctionSchema& schema, const Body& functional, Stack* stack) {
  const Arguments arguments = torch::jit::last(*stack, schema.arguments().size());
  Results results = functional(arguments);
  const std::size_t first_target = in_place(schema) ? 0 : arguments.size() - results.size();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Tensor& target = arguments[first_target + i].toTensor();
    const Tensor& result = results[i].toTensor();
    TORCH_CHECK(c10::canCast(result.scalar_type(), target.scalar_type()), "result type ",
                result.scalar_type(), " can't be cast to the desired output type ", target.scalar_type());
    if (!in_place(schema)) target.resize_(result.sizes());
    results[i] = target.copy_(result);
  }
  torch::jit::drop(*stack, arguments.size());
  stack->insert(stack->end(), results.begin(), results.end());
}

/// LibTorch's CPU generator makes every draw,
/// in the order that it would for a CPU tensor with the same strides.
void draw(const c10::OperatorHandle& op, Stack* stack) {
  const TransferAccount account(&Counters::draws);
  const Arguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
  if (!in_place(op.schema()) || std::ranges::count_if(arguments, &c10::IValue::isTensor) > 1) {
    return at::native::cpu_fallback(op, stack);
  }
  // It only fills its tensor, which therefore need not be downloaded.
  c10::IValue& self = (*stack)[stack->size() - arguments.size()];
  const Tensor target = self.toTensor();
  self = at::empty_strided(target.sizes(), target.strides(), at::dtype(target.scalar_type()));
  op.callBoxedForDispatchKey(c10::DispatchKey::CPU, *stack);
  stack->back() = target.copy_(stack->back().toTensor());
}

}  // namespace

void run_undefined(const c10::OperatorHandle& op, Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const Body* functional = functional_variant(schema);
  if (!functional)
    return op.hasTag(at::Tag::nondeterministic_seeded) ? draw(op, stack) : run_on_cpu(op, stack);
  if (!computable(torch::jit::last(*stack, schema.arguments().size()))) return run_on_cpu(op, stack);
  try {
    run_variant(schema, *functional, stack);
  } catch (const Declined&) {
    run_on_cpu(op, stack);
  } catch (const OutOfMemory& error) {
    rethrow_for_torch(error);
  }
}

void run_on_cpu(const c10::OperatorHandle& op, Stack* stack) {
  count_fallback(op.schema().name());
  const TransferAccount account(&Counters::fallback_traffic);
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

}  // namespace gradgate::bridge
