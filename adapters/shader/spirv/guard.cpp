#include "adapters/shader/spirv/guard.h"

#include <algorithm>
#include <utility>

namespace gradgate::shader {
namespace {

using spv::Op;

constexpr std::uint64_t word_bytes = 4;
/// How far before a tensor an index may go before it is clamped. The rest of that guard leaves room
/// for a stride that does not divide the buffer.
constexpr std::uint64_t reach_before = guard_bytes / 4;
/// Negative indices count back from a multiple of this, so that float and vec4 views of a buffer agree.
constexpr std::uint64_t wrap_alignment = 64;

/// An open array over a tensor and its guards, in elements of the array.
struct Extent {
  std::uint32_t member;
  std::int64_t length;    ///< Of the tensor alone.
  std::int64_t capacity;  ///< With the guards. A negative index counts back from here.
  std::int64_t lowest;
  std::int64_t highest;
};

Extent extent_of(const OpenArray& array, std::uint64_t tensor_bytes) {
  const auto elements = [&](std::uint64_t bytes) -> std::int64_t {
    return (bytes - array.offset) / array.stride;
  };
  return {.member = array.member,
          .length = elements(tensor_bytes),
          .capacity = elements((tensor_bytes + guard_bytes) / wrap_alignment * wrap_alignment),
          .lowest = -static_cast<std::int64_t>(reach_before / array.stride),
          .highest = elements(tensor_bytes + guard_bytes / 2) - 1};
}

class Rewriter {
 public:
  Rewriter(const Module& module, const Reflection& reflection,
           const std::map<Location, std::uint64_t>& tensor_bytes)
      : module_(module), next_id_(module.bound()) {
    for (const Resource& resource : reflection.resources) {
      if (!resource.used || !resource.open_array) continue;
      blocks_[resource.variable] = extent_of(*resource.open_array, tensor_bytes.at(resource.location));
    }
    const auto found = std::ranges::find(module.instructions(), Op::OpTypeBool, &Instruction::op);
    bool_type_ = found != module.instructions().end() ? found->result : declare(Op::OpTypeBool, 0, {});
  }

  Words rewrite() {
    for (Instruction instruction : module_.instructions()) {
      if (instruction.op == Op::OpArrayLength) restore_length(instruction);
      if (instruction.op == Op::OpAccessChain || instruction.op == Op::OpInBoundsAccessChain ||
          instruction.op == Op::OpCopyObject) {
        follow_pointer(instruction);
      }
      code_.push_back(std::move(instruction));
    }
    code_.insert(std::ranges::find(code_, Op::OpFunction, &Instruction::op), declared_.begin(),
                 declared_.end());
    return module_.assemble(code_, next_id_);
  }

 private:
  void restore_length(Instruction& query) {
    const auto block = blocks_.find(query.operands[0]);
    if (block == blocks_.end()) return;
    query.op = Op::OpCopyObject;
    query.operands = {constant(query.type, block->second.length)};
  }

  /// Compilers reach an element in one step from the block, or in two by way of a pointer to its array.
  void follow_pointer(Instruction& chain) {
    Words& operands = chain.operands;
    if (const auto array = arrays_.find(operands[0]); array != arrays_.end()) {
      index_array(chain, 1, array->second);
    } else if (const auto block = blocks_.find(operands[0]); block != blocks_.end()) {
      if (operands.size() == 1) {
        blocks_[chain.result] = block->second;
      } else if (module_.definition(operands[1]).operands.at(0) == block->second.member) {
        index_array(chain, 2, block->second);
      }
    }
  }

  void index_array(Instruction& chain, std::size_t operand, const Extent& extent) {
    if (operand == chain.operands.size()) {
      arrays_[chain.result] = extent;
    } else {
      chain.operands[operand] = confine(chain.operands[operand], extent);
    }
  }

  /// clamp(index, lowest, highest), plus the capacity if it is negative.
  Id confine(Id index, const Extent& extent) {
    const Id type = module_.definition(index).type;
    if (width(type) < 32) return index;
    const auto if_less = [&](Id left, Id right, Id then, Id otherwise) {
      return emit(Op::OpSelect, type, {emit(Op::OpSLessThan, bool_type_, {left, right}), then, otherwise});
    };
    const Id lowest = constant(type, extent.lowest);
    const Id highest = constant(type, extent.highest);
    const Id raised = if_less(index, lowest, lowest, index);
    const Id clamped = if_less(highest, raised, highest, raised);
    const Id wrapped = emit(Op::OpIAdd, type, {clamped, constant(type, extent.capacity)});
    return if_less(clamped, constant(type, 0), wrapped, clamped);
  }

  std::uint32_t width(Id integer_type) const { return module_.definition(integer_type).operands[0]; }

  Id constant(Id type, std::int64_t value) {
    Id& known = constants_[{type, value}];
    Words words{static_cast<std::uint32_t>(value)};
    if (width(type) == 64) words.push_back(static_cast<std::uint32_t>(value >> 32));
    if (known == 0) known = declare(Op::OpConstant, type, std::move(words));
    return known;
  }

  Id declare(Op op, Id type, Words operands) {
    declared_.push_back({op, type, next_id_, std::move(operands)});
    return next_id_++;
  }

  Id emit(Op op, Id type, Words operands) {
    code_.push_back({op, type, next_id_, std::move(operands)});
    return next_id_++;
  }

  const Module& module_;
  Id next_id_;
  Id bool_type_ = 0;
  std::map<Id, Extent> blocks_;  ///< Pointers to blocks that end in an open array.
  std::map<Id, Extent> arrays_;  ///< Pointers to those arrays.
  std::map<std::pair<Id, std::int64_t>, Id> constants_;
  std::vector<Instruction> declared_;
  std::vector<Instruction> code_;
};

}  // namespace

Words guarded(const Module& module, const Reflection& reflection,
              const std::map<Location, std::uint64_t>& tensor_bytes) {
  return Rewriter(module, reflection, tensor_bytes).rewrite();
}

std::int64_t aimed_position(std::uint64_t guard_word, std::uint64_t tensor_bytes,
                            const std::optional<OpenArray>& array) {
  const std::int64_t position = tensor_bytes / word_bytes + guard_word;
  if (!array || guard_word * word_bytes < guard_bytes / 2) return position;
  return position -
         static_cast<std::int64_t>(extent_of(*array, tensor_bytes).capacity * array->stride / word_bytes);
}

}  // namespace gradgate::shader
