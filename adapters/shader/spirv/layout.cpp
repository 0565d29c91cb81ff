#include "adapters/shader/spirv/layout.h"

#include <algorithm>
#include <spirv-tools/optimizer.hpp>
#include <unordered_map>

namespace gradgate::shader {
namespace {

using spv::Decoration;
using spv::Op;

/// Far past any device, and small enough that sums and products of such sizes stay exact or saturate.
constexpr std::uint64_t most_bytes = 1ULL << 31;

/// Returns whether every array has a plain constant for its length.
bool read_lengths(const Module& module, std::map<Id, std::uint32_t>& lengths) {
  bool all = true;
  for (const Instruction& array : module.instructions()) {
    if (array.op != Op::OpTypeArray) continue;
    const Instruction& length = module.definition(array.operands[1]);
    if (length.op == Op::OpConstant) lengths[array.result] = length.operands[0];
    all = all && length.op == Op::OpConstant;
  }
  return all;
}

}  // namespace

MemoryLayout::MemoryLayout(const Module& module, const std::map<std::uint32_t, std::uint32_t>& constants)
    : module_(module) {
  if (read_lengths(module, lengths_)) return;
  std::unordered_map<std::uint32_t, Words> values;
  for (const auto& [id, bits] : constants) values[id] = {bits};
  spvtools::Optimizer folder(SPV_ENV_VULKAN_1_3);
  folder.SetMessageConsumer([](spv_message_level_t, const char*, const spv_position_t&, const char*) {});
  folder.RegisterPass(spvtools::CreateSetSpecConstantDefaultValuePass(values))
      .RegisterPass(spvtools::CreateFreezeSpecConstantValuePass())
      .RegisterPass(spvtools::CreateFoldSpecConstantOpAndCompositePass());
  const Words binary = module.binary();
  Words folded;
  if (folder.Run(binary.data(), binary.size(), &folded, spvtools::ValidatorOptions(), true))
    read_lengths(Module(folded), lengths_);
}

std::uint32_t MemoryLayout::parts(Id type) const {
  const Instruction& whole = module_.definition(type);
  if (whole.op == Op::OpTypeStruct) return whole.operands.size();
  if (whole.op == Op::OpTypeVector || whole.op == Op::OpTypeMatrix) return whole.operands[1];
  return lengths_.contains(type) ? lengths_.at(type) : 0;
}

Placed MemoryLayout::part(const Placed& whole, std::uint32_t index) const {
  const Instruction& type = module_.definition(whole.type);
  if (type.op != Op::OpTypeStruct) return {type.operands[0], whole.matrix_stride, whole.row_major};
  const Target member{whole.type, index};
  return {type.operands[index], module_.decoration(member, Decoration::MatrixStride).value_or(0),
          module_.decoration(member, Decoration::RowMajor).has_value()};
}

std::uint64_t MemoryLayout::offset(const Placed& whole, std::uint32_t index) const {
  const Instruction& type = module_.definition(whole.type);
  if (type.op == Op::OpTypeStruct) {
    if (const auto stated = module_.decoration({whole.type, index}, Decoration::Offset)) return *stated;
    std::uint64_t sum = 0;
    for (std::uint32_t earlier = 0; earlier < index; ++earlier) sum += packed_bytes(type.operands[earlier]);
    return sum;
  }
  std::uint64_t stride = packed_bytes(type.operands[0]);
  if (const auto stated = module_.decoration({whole.type}, Decoration::ArrayStride)) stride = *stated;
  if (whole.matrix_stride != 0 && type.op == (whole.row_major ? Op::OpTypeVector : Op::OpTypeMatrix))
    stride = whole.matrix_stride;
  if (whole.row_major && type.op == Op::OpTypeMatrix) stride /= parts(type.operands[0]);
  return stride * index;
}

std::uint64_t MemoryLayout::packed_bytes(Id type) const {
  const Instruction& whole = module_.definition(type);
  if (whole.op == Op::OpTypeInt || whole.op == Op::OpTypeFloat) return whole.operands[0] / 8;
  if (whole.op == Op::OpTypeBool) return 4;
  if (whole.op == Op::OpTypePointer) return 8;
  if (parts(type) == 0) return 0;
  if (whole.op != Op::OpTypeStruct)
    return std::min(most_bytes, parts(type) * packed_bytes(whole.operands[0]));
  std::uint64_t sum = 0;
  for (const Id member : whole.operands) sum += packed_bytes(member);
  return std::min(most_bytes, sum);
}

}  // namespace gradgate::shader
