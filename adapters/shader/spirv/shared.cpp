#include "adapters/shader/spirv/shared.h"

#include <cstring>

#include "adapters/shader/element.h"
#include "adapters/shader/spirv/editor.h"

namespace gradgate::shader {
namespace {

using spv::Op;

class Tamer {
 public:
  Tamer(const Module& module, Id entry, const MemoryLayout& layout)
      : module_(module), layout_(layout), editor_(module, entry) {}

  void clamp_indices() {
    editor_.rewrite([&](Instruction at) {
      const bool chain = at.op == Op::OpAccessChain || at.op == Op::OpInBoundsAccessChain;
      if (chain && module_.definition(at.type).operands[0] == word(spv::StorageClass::Workgroup)) {
        Placed reached{module_.pointee(at.operands[0]).result};
        for (Id& index : std::span(at.operands).subspan(1)) {
          const bool member = module_.definition(reached.type).op == Op::OpTypeStruct;
          const std::uint32_t length = layout_.parts(reached.type);
          reached = layout_.part(reached, member ? module_.definition(index).operands[0] : 0);
          if (!member && length > 0) index = clamped(index, length);
        }
      }
      editor_.keep(at);
    });
  }

  Words fill_first(Id entry, std::span<const Id> variables, std::uint32_t invocations,
                   const std::optional<SharedPoison>& poison) {
    editor_.enter_through([&] {
      for (const Id variable : variables) {
        const Id type = module_.pointee(variable).result;
        const bool initialised = module_.definition(variable).operands.size() > 1;
        if (initialised || module_.decoration({type}, spv::Decoration::Block)) continue;
        poison_ = poison && poison->variable == variable ? std::optional(poison->which) : std::nullopt;
        fill({variable}, type, invocations);
      }
      using enum spv::MemorySemanticsMask;
      const Id group = editor_.uint(word(spv::Scope::Workgroup));
      editor_.emit(Op::OpControlBarrier, 0,
                   {group, group, editor_.uint(word(AcquireRelease | WorkgroupMemory))});
      editor_.call(entry, {});
    });
    return editor_.finish();
  }

 private:
  Id clamped(Id index, std::uint32_t length) {
    const Instruction& given = module_.definition(index);
    if (given.op == Op::OpConstant && given.operands[0] < length) return index;
    const Id plain = editor_.to_uint(index);
    const Id inside = editor_.emit(Op::OpULessThan, editor_.bool_type(), {plain, editor_.uint(length)});
    return editor_.emit(Op::OpSelect, editor_.uint_type(), {inside, plain, editor_.uint(length - 1)});
  }

  /// The invocations share out the outermost array. What lies outside every array, they all write.
  void fill(Words chain, Id type, std::uint32_t sharers) {
    const Instruction& whole = module_.definition(type);
    if (whole.op == Op::OpTypeArray) {
      const Id first = sharers > 1 ? editor_.built_in(spv::BuiltIn::LocalInvocationIndex) : editor_.uint(0);
      editor_.loop(first, editor_.uint(layout_.parts(type)), editor_.uint(sharers), [&](Id index) {
        chain.push_back(index);
        fill(chain, whole.operands[0], 1);
      });
    } else if (layout_.parts(type) > 0) {
      chain.emplace_back();
      for (std::uint32_t index = 0; index < layout_.parts(type); ++index) {
        chain.back() = editor_.uint(index);
        fill(chain, layout_.part({type}, index).type, sharers);
      }
    } else if (whole.op == Op::OpTypeFloat || whole.op == Op::OpTypeInt || whole.op == Op::OpTypeBool) {
      const Id place =
          editor_.emit(Op::OpAccessChain, editor_.pointer_type(spv::StorageClass::Workgroup, type), chain);
      editor_.emit(Op::OpStore, 0, {place, filler(whole)});
    }
  }

  Id filler(const Instruction& type) {
    if (!poison_) return editor_.declare(Op::OpConstantNull, type.result, {});
    if (type.op == Op::OpTypeBool) return editor_.declare(Op::OpConstantTrue, type.result, {});
    const bool floating = type.op == Op::OpTypeFloat && type.operands[0] > 8;
    const Element element{floating ? Element::Kind::floating : Element::Kind::signed_integer,
                          type.operands[0]};
    const Bytes bytes = element.encode(Values{element.poisons()[*poison_]});
    Words words((bytes.size() + 3) / 4);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return editor_.declare(Op::OpConstant, type.result, words);
  }

  const Module& module_;
  const MemoryLayout& layout_;
  Editor editor_;
  std::optional<std::size_t> poison_;
};

}  // namespace

Words with_tame_shared_memory(const Module& module, Id entry, std::span<const Id> variables,
                              const MemoryLayout& layout, std::uint32_t invocations,
                              const std::optional<SharedPoison>& poison) {
  Tamer tamer(module, entry, layout);
  tamer.clamp_indices();
  return tamer.fill_first(entry, variables, invocations, poison);
}

}  // namespace gradgate::shader
