#include "adapters/libtorch/dispatch/operator_call.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "adapters/libtorch/dispatch/draws.h"

namespace gradgate::libtorch {
namespace {

constexpr std::array mixing_freely{"aten::copy_", "aten::_to_copy", "aten::requires_grad_",
                                   "aten::_has_compatible_shallow_copy_type"};
constexpr std::array lookups{"aten::embedding", "aten::embedding_bag"};
constexpr std::array draw_switches{"dropout", "dropout_p", "p", "train", "training"};
constexpr std::array host_arguments{"lengths", "batch_sizes", "tensor_indices_or_sections"};

template <std::size_t Size>
bool contains(const std::array<const char*, Size>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool has_type(const c10::Argument& argument, c10::TypeKind kind) {
  const auto optional = argument.real_type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : argument.real_type())->kind() == kind;
}

/// Fused attention and recurrences draw their dropout inside, and compute much else.
bool is_plain_draw(const c10::FunctionSchema& schema) {
  const auto drops = [](const std::string& name) { return name.find("dropout") != std::string::npos; };
  return schema.name().starts_with("aten::") && schema.returns().size() == 1 && !drops(schema.name()) &&
         std::ranges::none_of(schema.arguments(), drops, &c10::Argument::name);
}

OperatorKind kind_of(const c10::OperatorHandle& op, const OperatorTraits& traits) {
  if (traits.random && traits.made_of_operators) return OperatorKind::composite;
  if (traits.random && is_plain_draw(op.schema()) && !is_smooth_draw(traits.name)) return OperatorKind::draw;
  if (op.hasTag(at::Tag::inplace_view)) return OperatorKind::view;
  if (op.schema().is_mutable()) return OperatorKind::in_place;
  return op.schema().hasAnyAliasInfo() ? OperatorKind::view : OperatorKind::compute;
}

}  // namespace

OperatorTraits read_traits(const c10::OperatorHandle& op) {
  const auto& schema = op.schema();
  OperatorTraits traits{.name = schema.name(), .results = schema.returns().size()};
  traits.made_of_operators = op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
                             !op.hasKernelForDispatchKey(c10::DispatchKey::CPU);
  traits.random = op.hasTag(at::Tag::nondeterministic_seeded);
  traits.fused_dropout = traits.name == "aten::native_dropout";
  traits.returns_tensors = std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
    return has_type(result, c10::TypeKind::TensorType) || has_type(result, c10::TypeKind::ListType);
  });
  traits.kind = kind_of(op, traits);
  traits.mixes_freely = traits.kind == OperatorKind::view || contains(mixing_freely, traits.name);
  if (const auto padding = schema.argumentIndexWithName("padding_idx");
      padding && contains(lookups, traits.name)) {
    traits.looks_up_rows = true;
    traits.padding_index = *padding;
  }
  // view(dtype) reinterprets bits: its type is no choice of precision.
  const bool reinterprets = traits.name == "aten::view";
  for (const auto& argument : schema.arguments()) {
    traits.arguments.push_back(
        {.written = argument.alias_info() != nullptr && argument.alias_info()->isWrite(),
         .is_dtype = !reinterprets && has_type(argument, c10::TypeKind::ScalarTypeType),
         .is_device = has_type(argument, c10::TypeKind::DeviceObjType),
         .host_only = contains(host_arguments, argument.name()) && traits.name != "aten::segment_reduce",
         .enables_draws = contains(draw_switches, argument.name())});
  }
  return traits;
}

}  // namespace gradgate::libtorch
