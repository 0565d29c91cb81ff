#include "adapters/shader/spirv/reflection.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

using spv::Decoration;
using spv::Op;
using spv::StorageClass;

constexpr std::size_t max_scalars = 1 << 14;

/// Every id that a function, or one that it calls, refers to.
std::set<Id> used_ids(const Module& module, Id entry) {
  std::set<Id> used;
  for (std::vector<Id> functions{entry}; !functions.empty();) {
    const Instruction* at = &module.definition(functions.back());
    functions.pop_back();
    for (; at->op != Op::OpFunctionEnd; ++at) {
      for (const Id id : at->uses) {
        if (used.insert(id).second && module.definition(id).op == Op::OpFunction) functions.push_back(id);
      }
    }
  }
  return used;
}

Scalar scalar_of(const Instruction& type, std::uint32_t offset) {
  using Kind = Scalar::Kind;
  if (type.op == Op::OpTypeBool) return {Kind::boolean, 32, offset};
  if (type.op == Op::OpTypeFloat) return {Kind::floating, type.operands[0], offset};
  if (type.op != Op::OpTypeInt) return {Kind::address, 64, offset};
  return {type.operands[1] != 0 ? Kind::signed_integer : Kind::unsigned_integer, type.operands[0], offset};
}

/// Empty for a length that depends on a specialization constant, or is left open.
std::optional<std::uint32_t> array_length(const Module& module, const Instruction& array) {
  if (array.op != Op::OpTypeArray) return std::nullopt;
  const Instruction& length = module.definition(array.operands[1]);
  return length.op == Op::OpConstant ? std::optional(length.operands[0]) : std::nullopt;
}

/// Lists the scalars of a block's members.
class Flattener {
 public:
  /// With `whole_arrays` false, an array counts as its first element.
  Flattener(const Module& module, bool whole_arrays) : module_(module), whole_arrays_(whole_arrays) {}

  std::vector<Member> members_of(const Instruction& block) {
    std::vector<Member> members;
    for (std::uint32_t index = 0; index < block.operands.size(); ++index) {
      add_member(block, index, 0);
      members.push_back({module_.name({block.result, index}), std::exchange(scalars_, {})});
      const Instruction& type = module_.definition(block.operands[index]);
      if (type.op == Op::OpTypeRuntimeArray)
        members.back().open_stride = module_.decoration({type.result}, Decoration::ArrayStride).value_or(0);
    }
    return members;
  }

 private:
  void add_member(const Instruction& block, std::uint32_t index, std::uint32_t offset) {
    const Target member{block.result, index};
    add(block.operands[index], offset + module_.decoration(member, Decoration::Offset).value_or(0), member);
  }

  /// `member` is the innermost struct member, whose decorations say how its matrices lie.
  void add(Id type_id, std::uint32_t offset, const Target& member) {
    const Instruction& type = module_.definition(type_id);
    if (type.op == Op::OpTypeStruct) {
      for (std::uint32_t index = 0; index < type.operands.size(); ++index) add_member(type, index, offset);
    } else if (type.op == Op::OpTypeArray || type.op == Op::OpTypeRuntimeArray) {
      add_array(type, offset, member);
    } else if (type.op == Op::OpTypeMatrix) {
      add_matrix(type, offset, member);
    } else if (type.op == Op::OpTypeVector) {
      add_vector(type, offset, scalar_bytes(type));
    } else {
      add_scalar(type, offset);
    }
  }

  void add_array(const Instruction& array, std::uint32_t offset, const Target& member) {
    const bool whole = whole_arrays_ && array.op == Op::OpTypeArray;
    const std::optional<std::uint32_t> length = whole ? array_length(module_, array) : 1;
    if (!length) throw std::invalid_argument("an array of constants in the shader has no fixed length");
    const std::uint32_t stride = module_.decoration({array.result}, Decoration::ArrayStride).value_or(0);
    for (std::uint32_t i = 0; i < *length; ++i) add(array.operands[0], offset + i * stride, member);
  }

  void add_matrix(const Instruction& matrix, std::uint32_t offset, const Target& member) {
    const Instruction& column = module_.definition(matrix.operands[0]);
    std::uint32_t across = module_.decoration(member, Decoration::MatrixStride).value_or(0);
    std::uint32_t down = scalar_bytes(column);
    if (module_.decoration(member, Decoration::RowMajor)) std::swap(across, down);
    for (std::uint32_t i = 0; i < matrix.operands[1]; ++i) add_vector(column, offset + i * across, down);
  }

  void add_vector(const Instruction& vector, std::uint32_t offset, std::uint32_t stride) {
    for (std::uint32_t i = 0; i < vector.operands[1]; ++i) {
      add_scalar(module_.definition(vector.operands[0]), offset + i * stride);
    }
  }

  void add_scalar(const Instruction& type, std::uint32_t offset) {
    if (scalars_.size() == max_scalars) {
      throw std::invalid_argument(phrase("a member of a block holds more than {} numbers", max_scalars));
    }
    scalars_.push_back(scalar_of(type, offset));
  }

  std::uint32_t scalar_bytes(const Instruction& vector) const {
    return scalar_of(module_.definition(vector.operands[0]), 0).bits / 8;
  }

  const Module& module_;
  bool whole_arrays_;
  std::vector<Scalar> scalars_;
};

/// Fills in the open array and the fixed size, from the member that lies last.
void measure(const Module& module, const Instruction& block, Resource& resource) {
  if (resource.members.empty() || resource.members.back().scalars.empty()) return;
  const auto last = static_cast<std::uint32_t>(block.operands.size() - 1);
  const Instruction& type = module.definition(block.operands[last]);
  const std::uint32_t offset = module.decoration({block.result, last}, Decoration::Offset).value_or(0);
  const std::uint32_t stride = module.decoration({type.result}, Decoration::ArrayStride).value_or(0);
  if (type.op == Op::OpTypeRuntimeArray) {
    resource.open_array = {last, offset, stride};
    resource.fixed_bytes = offset;
  } else if (const auto length = array_length(module, type)) {
    resource.fixed_bytes = offset + std::uint64_t{*length} * stride;
  } else {
    const Scalar& end = resource.members.back().scalars.back();
    resource.fixed_bytes = end.offset + end.bits / 8;
  }
}

Resource resource_of(const Module& module, const Instruction& variable, bool used) {
  const Instruction& block = module.pointee(variable.result);
  Resource resource{.variable = variable.result,
                    .location = {module.decoration({variable.result}, Decoration::DescriptorSet).value_or(0),
                                 module.decoration({variable.result}, Decoration::Binding).value_or(0)},
                    .name = module.name({variable.result}),
                    .used = used};
  if (resource.name.empty()) resource.name = module.name({block.result});
  if (block.op != Op::OpTypeStruct) {
    if (!used) return resource;
    throw std::invalid_argument(
        phrase("binding {} (\"{}\") is an image, a sampler or an array of buffers; gradgate binds only "
               "single storage and uniform buffers",
               resource.location.second, resource.name));
  }
  // Before SPIR-V 1.3 a storage buffer was a uniform with a decoration.
  resource.uniform = static_cast<StorageClass>(variable.operands[0]) == StorageClass::Uniform &&
                     !module.decoration({block.result}, Decoration::BufferBlock);
  resource.members = Flattener(module, resource.uniform).members_of(block);
  measure(module, block, resource);
  if (resource.uniform || module.decoration({variable.result}, Decoration::NonWritable)) return resource;
  for (std::uint32_t member = 0; member < block.operands.size(); ++member) {
    if (!module.decoration({block.result, member}, Decoration::NonWritable)) resource.writable = true;
  }
  return resource;
}

void add_variable(const Module& module, const Instruction& variable, bool used, Reflection& reflection) {
  if (module.decoration({variable.result}, Decoration::Binding)) {
    reflection.resources.push_back(resource_of(module, variable, used));
  } else if (static_cast<StorageClass>(variable.operands[0]) == StorageClass::PushConstant &&
             !reflection.uses_push_constants) {
    reflection.push_constants = Flattener(module, true).members_of(module.pointee(variable.result));
    reflection.uses_push_constants = used;
  } else if (used && static_cast<StorageClass>(variable.operands[0]) == StorageClass::Workgroup) {
    reflection.shared.push_back(variable.result);
  } else if (const auto which = module.decoration({variable.result}, Decoration::BuiltIn); which && used) {
    using enum spv::BuiltIn;
    const auto built_in = static_cast<spv::BuiltIn>(*which);
    if (built_in == SubgroupSize || built_in == NumSubgroups) reflection.reads_subgroup_size = true;
    if (reflection.reads_subgroup_size || built_in == SubgroupId || built_in == SubgroupLocalInvocationId)
      reflection.uses_subgroups = true;
  }
}

bool reinterprets(const Module& module, const Instruction& at) {
  const auto floats = [&](const Instruction& type) {
    return (type.op == Op::OpTypeVector ? module.definition(type.operands[0]) : type).op == Op::OpTypeFloat;
  };
  if (at.op == Op::OpBitcast)
    return floats(module.definition(at.type)) != floats(module.type_of(at.operands[0]));
  // GLSL.std.450 numbers its Pack and Unpack instructions from 54 to 65.
  return at.op == Op::OpExtInst && at.operands[1] >= 54 && at.operands[1] <= 65 &&
         module.definition(at.operands[0]).text(0) == "GLSL.std.450";
}

/// Clusters and quads have a size of their own.
bool spans_subgroup(const Instruction& at) {
  const bool arithmetic = at.op >= Op::OpGroupNonUniformIAdd && at.op <= Op::OpGroupNonUniformLogicalXor;
  if (arithmetic)
    return static_cast<spv::GroupOperation>(at.operands[1]) != spv::GroupOperation::ClusteredReduce;
  return at.op >= Op::OpGroupNonUniformElect && at.op < Op::OpGroupNonUniformIAdd;
}

void add_constant(const Module& module, const Instruction& constant, std::uint32_t id,
                  Reflection& reflection) {
  const std::string name = module.name({constant.result});
  // GLSL makes two constants with one id for local_size_x_id, and names at most one of them.
  const auto same = std::ranges::find(reflection.constants, id, &SpecializationConstant::id);
  if (same == reflection.constants.end()) {
    reflection.constants.push_back({id, name, scalar_of(module.definition(constant.type), 0)});
  } else if (same->name.empty()) {
    same->name = name;
  }
}

GroupAxis axis_of(const Module& module, Id id) {
  const Instruction& constant = module.definition(id);
  if (constant.op != Op::OpConstant && constant.op != Op::OpSpecConstant) return {};
  return {constant.operands[0], module.decoration({id}, Decoration::SpecId)};
}

/// The WorkgroupSize built-in comes later in a module than the execution modes, and overrides them.
std::array<GroupAxis, 3> group_of(const Module& module, Id entry) {
  std::array<GroupAxis, 3> group;
  for (const Instruction& at : module.instructions()) {
    const auto is_mode = [&](Op op, spv::ExecutionMode mode) {
      return at.op == op && at.operands[0] == entry && at.operands[1] == static_cast<std::uint32_t>(mode);
    };
    const bool built_in = (at.op == Op::OpConstantComposite || at.op == Op::OpSpecConstantComposite) &&
                          module.decoration({at.result}, Decoration::BuiltIn) ==
                              static_cast<std::uint32_t>(spv::BuiltIn::WorkgroupSize);
    for (std::size_t axis = 0; axis < group.size(); ++axis) {
      if (built_in) {
        group[axis] = axis_of(module, at.operands[axis]);
      } else if (is_mode(Op::OpExecutionMode, spv::ExecutionMode::LocalSize)) {
        group[axis] = {at.operands[2 + axis]};
      } else if (is_mode(Op::OpExecutionModeId, spv::ExecutionMode::LocalSizeId)) {
        group[axis] = axis_of(module, at.operands[2 + axis]);
      }
    }
  }
  return group;
}

}  // namespace

Id find_entry(const Module& module, const std::string& entry) {
  std::vector<std::string> names;
  for (const Instruction& point : module.instructions()) {
    if (point.op != Op::OpEntryPoint) continue;
    if (static_cast<spv::ExecutionModel>(point.operands[0]) != spv::ExecutionModel::GLCompute) continue;
    if (names.emplace_back(point.text(2)) == entry) return point.operands[1];
  }
  throw std::invalid_argument(
      phrase("the shader has no compute entry point \"{}\"; it has: {}", entry, listing(names)));
}

Reflection reflect(const Module& module, const std::string& entry) {
  const Id function = find_entry(module, entry);
  const std::set<Id> used = used_ids(module, function);
  Reflection reflection{.group = group_of(module, function), .function = function};
  for (const Instruction& at : module.instructions()) {
    if (at.op == Op::OpVariable) add_variable(module, at, used.contains(at.result), reflection);
    if (at.op >= Op::OpAtomicLoad && at.op <= Op::OpAtomicXor) reflection.uses_atomics = true;
    if (reinterprets(module, at)) reflection.reinterprets = true;
    if (const auto id = module.decoration({at.result}, Decoration::SpecId)) {
      add_constant(module, at, *id, reflection);
    }
  }
  bool reached = false;
  for (const Instruction& at : module.instructions()) {
    if (at.op == Op::OpFunction) reached = at.result == function || used.contains(at.result);
    if (reached && spans_subgroup(at)) reflection.uses_subgroups = true;
  }
  return reflection;
}

std::vector<Member> whole_members(const Module& module, const Resource& resource) {
  return Flattener(module, true).members_of(module.pointee(resource.variable));
}

}  // namespace gradgate::shader
