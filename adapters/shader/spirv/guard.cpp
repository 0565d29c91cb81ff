#include "adapters/shader/spirv/guard.h"

#include "adapters/shader/spirv/editor.h"

namespace gradgate::shader {
namespace {

using spv::Op;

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
           const std::map<Id, std::uint64_t>& tensor_bytes)
      : module_(module), editor_(module, reflection.function) {
    for (const Resource& resource : reflection.resources) {
      if (resource.used && resource.open_array && tensor_bytes.contains(resource.variable))
        blocks_[resource.variable] = extent_of(*resource.open_array, tensor_bytes.at(resource.variable));
    }
  }

  Words rewrite() {
    editor_.rewrite([&](Instruction instruction) {
      if (instruction.op == Op::OpArrayLength) restore_length(instruction);
      if (instruction.op == Op::OpAccessChain || instruction.op == Op::OpInBoundsAccessChain ||
          instruction.op == Op::OpCopyObject) {
        follow_pointer(instruction);
      }
      editor_.keep(instruction);
    });
    return editor_.finish();
  }

 private:
  void restore_length(Instruction& query) {
    const auto block = blocks_.find(query.operands[0]);
    if (block == blocks_.end()) return;
    query.op = Op::OpCopyObject;
    query.operands = {editor_.constant(query.type, block->second.length)};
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
    if (module_.definition(type).operands[0] < 32) return index;
    const auto if_less = [&](Id left, Id right, Id then, Id otherwise) {
      return editor_.emit(
          Op::OpSelect, type,
          {editor_.emit(Op::OpSLessThan, editor_.bool_type(), {left, right}), then, otherwise});
    };
    const Id lowest = editor_.constant(type, extent.lowest);
    const Id highest = editor_.constant(type, extent.highest);
    const Id raised = if_less(index, lowest, lowest, index);
    const Id clamped = if_less(highest, raised, highest, raised);
    const Id wrapped = editor_.emit(Op::OpIAdd, type, {clamped, editor_.constant(type, extent.capacity)});
    return if_less(clamped, editor_.constant(type, 0), wrapped, clamped);
  }

  const Module& module_;
  Editor editor_;
  std::map<Id, Extent> blocks_;  ///< Pointers to blocks that end in an open array.
  std::map<Id, Extent> arrays_;  ///< Pointers to those arrays.
};

}  // namespace

Words guarded(const Module& module, const Reflection& reflection,
              const std::map<Id, std::uint64_t>& tensor_bytes) {
  return Rewriter(module, reflection, tensor_bytes).rewrite();
}

std::int64_t aimed_offset(std::uint64_t offset, std::uint64_t tensor_bytes,
                          const std::optional<OpenArray>& array) {
  if (!array || offset < tensor_bytes + guard_bytes / 2) return offset;
  return offset - extent_of(*array, tensor_bytes).capacity * array->stride;
}

}  // namespace gradgate::shader
