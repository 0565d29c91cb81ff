#include "adapters/libtorch/dispatch/interception.h"

#include <c10/core/DefaultDtype.h>
#include <torch/csrc/autograd/function.h>
#include <torch/library.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "adapters/libtorch/dispatch/assertions.h"
#include "adapters/libtorch/dispatch/cuda.h"
#include "adapters/libtorch/dispatch/draws.h"
#include "adapters/libtorch/dispatch/strays.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/surface/registered.h"
#include "harness/subject/unwritten.h"

namespace gradgate::libtorch {
namespace {

// The only key above autograd that LibTorch leaves without an owner.
constexpr auto key = c10::DispatchKey::TESTING_ONLY_GenericMode;
constexpr c10::DispatchKeySet keys_below(c10::DispatchKeySet::FULL_AFTER, key);

thread_local Interception* current = nullptr;

const OperatorTraits& traits_of(const c10::OperatorHandle& op) {
  thread_local std::unordered_map<c10::OperatorHandle, OperatorTraits> known;
  auto found = known.find(op);
  if (found == known.end()) found = known.emplace(op, read_traits(op)).first;
  return found->second;
}

bool draws_inside(const OperatorCall& call) {
  if (call.traits.kind != OperatorKind::composite) return false;
  const auto arguments = call.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool is_switch = call.traits.arguments[i].enables_draws && arguments[i].isScalar();
    if (is_switch && arguments[i].toScalar().toDouble() == 0) return false;
  }
  return true;
}

/// Autograd casts each gradient to the type of its tensor, and insists on getting that type.
bool backward_needs_narrow_type(const Placement& placement) {
  const auto node = torch::autograd::get_current_node();
  return node && std::ranges::any_of(node->next_edges(), [&](const torch::autograd::Edge& edge) {
           if (!edge.is_valid()) return false;
           const auto type = edge.function->input_metadata(edge.input_nr).dtype().toScalarType();
           return placement.type_for(type) != type;
         });
}

void record_arguments(Footprint& footprint, const OperatorCall& call) {
  const auto arguments = call.arguments();
  for (const auto& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& tensor) {
      if (footprint.known_memory.insert(memory_identity(tensor)).second) {
        footprint.uses.push_back({tensor, &call.traits.name});
      }
    });
  }
  if (!call.traits.looks_up_rows) return;
  const auto& row = arguments[call.traits.padding_index];
  if (row.isInt() && row.toInt() >= 0)
    footprint.padding_rows.push_back({arguments[0].toTensor(), row.toInt()});
}

void record_results(Footprint& footprint, const OperatorCall& call) {
  for (const auto& result : call.results()) {
    for_each_tensor(result, [&](const at::Tensor& tensor) { footprint.leave_out(tensor); });
  }
}

/// gradgate's own engines throw where the CPU does, and draw from its generator.
bool is_foreign(const Placement& placement) {
  return !placement.device.is_cpu() && !placement.on_own_engine();
}

void mark_unwritten(const at::Tensor& tensor) {
  if (has_derivative(tensor.scalar_type()) && tensor.layout() == c10::kStrided)
    tensor.variable_data().fill_(unwritten_nan);
}

}  // namespace

void Footprint::clear() {
  uses.clear();
  padding_rows.clear();
  known_memory.clear();
}

void Footprint::leave_out(const at::Tensor& tensor) { known_memory.insert(memory_identity(tensor)); }

DefaultType::DefaultType(c10::ScalarType type) : previous_(c10::get_default_dtype()) {
  c10::set_default_dtype(c10::scalarTypeToTypeMeta(type));
}

DefaultType::~DefaultType() { c10::set_default_dtype(previous_); }

Interception::Interception(const Placement& placement, Observer* observer, Footprint* footprint)
    : placement_(placement),
      observer_(observer),
      footprint_(footprint == nullptr && current != nullptr ? current->footprint_ : footprint),
      outer_(std::exchange(current, this)),
      key_(key) {
  if (placement.float64) default_type_.emplace(c10::kDouble);
}

Interception::~Interception() { current = outer_; }

void Interception::dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                            torch::jit::Stack* stack) {
  // LibTorch hands the key on to the threads that a layer starts through it.
  if (current == nullptr) return op.redispatchBoxed(keys & keys_below, stack);
  try {
    current->handle({op, traits_of(op), *stack}, keys & keys_below);
  } catch (const std::exception&) {
    // Our engines fall back for every dense operator, so what they lack makes a sparse tensor.
    const bool sparse = keys.has_any(c10::sparse_ks) || keys.has_any(c10::sparse_csr_ks) ||
                        current->placement_.on_own_engine();
    note_thrower(sparse ? Thrower::sparse_operator : Thrower::dense_operator);
    throw;
  }
}

void Interception::promote_types(const OperatorCall& call) const {
  const auto arguments = call.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!call.traits.arguments[i].is_dtype || arguments[i].isNone()) continue;
    const auto wide = placement_.type_for(arguments[i].toScalarType());
    if (wide != arguments[i].toScalarType() && !backward_needs_narrow_type(placement_)) arguments[i] = wide;
  }
}

void Interception::handle(const OperatorCall& call, c10::DispatchKeySet keys) {
  const auto& traits = call.traits;
  if (traits.fused_dropout) return run_unfused_dropout(call);
  const bool look_inside = draws_inside(call) || (observer_ != nullptr && observer_->wants_primitives() &&
                                                  traits.made_of_operators);
  const c10::impl::ExcludeDispatchKeyGuard own_calls(key);
  if (footprint_ != nullptr) record_arguments(*footprint_, call);
  if (placement_.float64) promote_types(call);
  std::optional<CudaSettings> cuda;
  if (placement_.device.is_cuda()) cuda.emplace(placement_.device, call, draws_inside(call));

  const auto run = [&] {
    if (traits.kind == OperatorKind::draw) return run_draw(call);
    if (is_foreign(placement_)) {
      if (is_smooth_draw(traits.name)) return run_smooth_draw(call);
      try_on_host(call);
    }
    if (!look_inside) return call.op.redispatchBoxed(keys, &call.stack);
    const auto local = c10::impl::tls_local_dispatch_key_set();
    const c10::impl::ForceDispatchKeyGuard inner_calls(local.included_, local.excluded_.remove(key));
    call.op.redispatchBoxed(keys, &call.stack);
  };
  with_strays_placed(placement_, call, [&] {
    if (observer_ == nullptr || look_inside) return run();
    observer_->observe(call, run);
  });
  if (traits.name.starts_with("aten::empty") || traits.name.starts_with("aten::new_empty"))
    mark_unwritten(call.results().front().toTensor());
  if (footprint_ != nullptr) record_results(*footprint_, call);
}

TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericMode, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&Interception::dispatch>());
}

}  // namespace gradgate::libtorch
