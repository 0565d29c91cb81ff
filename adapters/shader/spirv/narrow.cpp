#include "adapters/shader/spirv/narrow.h"

#include <algorithm>

#include "adapters/shader/spirv/editor.h"

namespace gradgate::shader {
namespace {

using spv::BuiltIn;
using spv::Op;

class Narrower {
 public:
  Narrower(const Module& module, Id entry, std::array<std::uint32_t, 3> group, std::uint32_t lanes)
      : module_(module), entry_(entry), group_(group), lanes_(lanes), editor_(module, entry) {
    editor_.require(spv::Capability::GroupNonUniform);
  }

  Words rewrite() {
    const std::uint32_t invocations = group_[0] * group_[1] * group_[2];
    editor_.rewrite([&](const Instruction& at) {
      if (at.op == Op::OpLoad && replace_load(at)) return;
      if (!sets_group_size(at)) editor_.keep(at);
      if (at.op == Op::OpEntryPoint) ++points_;
      if (points_ > 0 &&
          points_ == std::ranges::count(module_.instructions(), Op::OpEntryPoint, &Instruction::op)) {
        const std::uint32_t doubled = (invocations + lanes_ - 1) / lanes_ * lanes_ * 2;
        editor_.emit(Op::OpExecutionMode, 0, {entry_, word(spv::ExecutionMode::LocalSize), doubled, 1, 1});
        points_ = 0;
      }
    });
    editor_.enter_through([&] {
      const Id lower = below(editor_.built_in(BuiltIn::SubgroupLocalInvocationId), lanes_);
      editor_.when(
          editor_.emit(Op::OpLogicalAnd, editor_.bool_type(), {lower, below(local_index(), invocations)}),
          [&] { editor_.call(entry_, {}); });
    });
    return editor_.finish();
  }

 private:
  static bool sets_group_size(const Instruction& at) {
    using enum spv::ExecutionMode;
    if (at.op == Op::OpExecutionMode || at.op == Op::OpExecutionModeId)
      return at.operands[1] == word(LocalSize) || at.operands[1] == word(LocalSizeId);
    return at.op == Op::OpDecorate && at.operands[1] == word(spv::Decoration::BuiltIn) &&
           at.operands[2] == word(BuiltIn::WorkgroupSize);
  }

  Id below(Id value, std::uint32_t end) {
    return editor_.emit(Op::OpULessThan, editor_.bool_type(), {value, editor_.uint(end)});
  }

  Id local_index() {
    return editor_.compute(
        Op::OpIAdd, editor_.built_in(BuiltIn::SubgroupLocalInvocationId),
        editor_.compute(Op::OpIMul, editor_.built_in(BuiltIn::SubgroupId), editor_.uint(lanes_)));
  }

  Id position(bool global) {
    Words axes;
    Id rest = local_index();
    for (std::uint32_t axis = 0; axis < group_.size(); ++axis) {
      const Id size = editor_.uint(group_[axis]);
      axes.push_back(editor_.compute(Op::OpUMod, rest, size));
      rest = editor_.compute(Op::OpUDiv, rest, size);
      if (!global) continue;
      const Id start = editor_.compute(Op::OpIMul, editor_.built_in(BuiltIn::WorkgroupId, axis), size);
      axes.back() = editor_.compute(Op::OpIAdd, start, axes.back());
    }
    return editor_.emit(Op::OpCompositeConstruct, editor_.type(Op::OpTypeVector, {editor_.uint_type(), 3}),
                        axes);
  }

  bool replace_load(const Instruction& load) {
    const Instruction& pointer = module_.definition(load.operands[0]);
    const bool chain = pointer.op == Op::OpAccessChain || pointer.op == Op::OpInBoundsAccessChain;
    const auto which =
        module_.decoration({chain ? pointer.operands[0] : pointer.result}, spv::Decoration::BuiltIn);
    Id value = 0;
    if (which == word(BuiltIn::SubgroupSize)) value = editor_.uint(lanes_);
    if (which == word(BuiltIn::LocalInvocationIndex)) value = local_index();
    if (which == word(BuiltIn::LocalInvocationId)) value = position(false);
    if (which == word(BuiltIn::GlobalInvocationId)) value = position(true);
    if (value == 0) return false;
    if (chain && pointer.operands.size() > 1)
      value = editor_.emit(Op::OpVectorExtractDynamic, editor_.uint_type(), {value, pointer.operands[1]});
    const Instruction& type = module_.definition(load.type);
    const bool alike = (type.op == Op::OpTypeVector ? type.operands[0] : load.type) == editor_.uint_type();
    editor_.keep({alike ? Op::OpCopyObject : Op::OpBitcast, load.type, load.result, {value}});
    return true;
  }

  const Module& module_;
  Id entry_;
  std::array<std::uint32_t, 3> group_;
  std::uint32_t lanes_;
  Editor editor_;
  std::ptrdiff_t points_ = 0;  ///< Execution modes follow the last entry point.
};

}  // namespace

Words with_narrow_subgroups(const Module& module, Id entry, std::array<std::uint32_t, 3> group,
                            std::uint32_t lanes) {
  return Narrower(module, entry, group, lanes).rewrite();
}

}  // namespace gradgate::shader
