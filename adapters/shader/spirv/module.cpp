#include "adapters/shader/spirv/module.h"

#include <span>
#include <spirv-tools/libspirv.hpp>
#include <stdexcept>

namespace gradgate::shader {
namespace {

Instruction instruction_of(const spv_parsed_instruction_t& parsed) {
  const int leading = 1 + (parsed.type_id != 0 ? 1 : 0) + (parsed.result_id != 0 ? 1 : 0);
  Instruction instruction{static_cast<spv::Op>(parsed.opcode), parsed.type_id, parsed.result_id,
                          Words(parsed.words + leading, parsed.words + parsed.num_words)};
  for (const spv_parsed_operand_t& operand : std::span(parsed.operands, parsed.num_operands)) {
    if (operand.type == SPV_OPERAND_TYPE_ID) instruction.uses.push_back(parsed.words[operand.offset]);
  }
  return instruction;
}

}  // namespace

std::string Instruction::text(std::size_t operand) const {
  return reinterpret_cast<const char*>(&operands.at(operand));
}

Module::Module(const Words& binary) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_3);
  std::string cause;
  tools.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) { cause = message; });
  spvtools::ValidatorOptions options;
  options.SetScalarBlockLayout(true);
  const auto on_header = [&](spv_endianness_t, const spv_parsed_header_t& header) {
    header_ = {header.magic, header.version, header.generator, header.bound, header.reserved};
    return SPV_SUCCESS;
  };
  const auto on_instruction = [&](const spv_parsed_instruction_t& parsed) {
    add(instruction_of(parsed));
    return SPV_SUCCESS;
  };
  if (!tools.Validate(binary.data(), binary.size(), options) ||
      !tools.Parse(binary, on_header, on_instruction)) {
    throw std::invalid_argument("the shader is not valid SPIR-V for Vulkan: " + cause);
  }
}

void Module::add(Instruction instruction) {
  const Words& words = instruction.operands;
  const auto decorate = [&](const Target& target, std::size_t at) {
    decorations_[{target, static_cast<spv::Decoration>(words[at])}] =
        words.size() > at + 1 ? words[at + 1] : 0;
  };
  if (instruction.op == spv::Op::OpName) names_[{words[0]}] = instruction.text(1);
  if (instruction.op == spv::Op::OpMemberName) names_[{words[0], words[1]}] = instruction.text(2);
  if (instruction.op == spv::Op::OpDecorate) decorate({words[0]}, 1);
  if (instruction.op == spv::Op::OpMemberDecorate) decorate({words[0], words[1]}, 2);
  if (instruction.result != 0) definitions_[instruction.result] = instructions_.size();
  instructions_.push_back(std::move(instruction));
}

std::string Module::name(const Target& target) const {
  const auto found = names_.find(target);
  return found == names_.end() ? "" : found->second;
}

std::optional<std::uint32_t> Module::decoration(const Target& target, spv::Decoration which) const {
  const auto found = decorations_.find({target, which});
  return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

Words Module::assemble(const std::vector<Instruction>& instructions, Id bound) const {
  Words binary = header_;
  binary[bound_word] = bound;
  for (const Instruction& instruction : instructions) {
    const std::size_t start = binary.size();
    binary.push_back(static_cast<std::uint32_t>(instruction.op));
    if (instruction.type != 0) binary.push_back(instruction.type);
    if (instruction.result != 0) binary.push_back(instruction.result);
    binary.insert(binary.end(), instruction.operands.begin(), instruction.operands.end());
    binary[start] |= (binary.size() - start) << spv::WordCountShift;
  }
  return binary;
}

}  // namespace gradgate::shader
