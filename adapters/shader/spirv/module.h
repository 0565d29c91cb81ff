// A valid SPIR-V module, cut into instructions.
#pragma once

#include <cstdint>
#include <glslang/SPIRV/spirv.hpp11>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "adapters/shader/spirv/source.h"

namespace gradgate::shader {

using Id = std::uint32_t;

struct Instruction {
  spv::Op op{};
  Id type = 0;           ///< 0 if it has none.
  Id result = 0;         ///< 0 if it has none.
  Words operands;        ///< The words after those three.
  std::vector<Id> uses;  ///< The operands that are ids.

  /// The string that starts at an operand.
  std::string text(std::size_t operand) const;
};

/// An id, or one member of the struct type with that id.
struct Target {
  Id id = 0;
  std::optional<std::uint32_t> member;
  auto operator<=>(const Target&) const = default;
};

class Module {
 public:
  /// Throws std::invalid_argument, with the validator's message, unless it is valid for Vulkan.
  explicit Module(const Words& binary);

  const std::vector<Instruction>& instructions() const { return instructions_; }
  /// Every id is below this.
  Id bound() const { return header_[bound_word]; }
  /// Such as 0x10300 for 1.3.
  std::uint32_t version() const { return header_[1]; }
  const Instruction& definition(Id id) const { return instructions_[definitions_.at(id)]; }
  const Instruction& type_of(Id value) const { return definition(definition(value).type); }
  /// The type that a pointer points to.
  const Instruction& pointee(Id pointer) const { return definition(type_of(pointer).operands[1]); }
  /// Empty where names were stripped.
  std::string name(const Target& target) const;
  /// The first operand of a decoration, 0 for one that has none, and empty if the target lacks it.
  std::optional<std::uint32_t> decoration(const Target& target, spv::Decoration which) const;

  Words binary() const { return assemble(instructions_, bound()); }
  /// A binary with this module's header and other instructions.
  Words assemble(const std::vector<Instruction>& instructions, Id bound) const;

 private:
  static constexpr std::size_t bound_word = 3;

  void add(Instruction instruction);

  Words header_;
  std::vector<Instruction> instructions_;
  std::map<Id, std::size_t> definitions_;
  std::map<Target, std::string> names_;
  std::map<std::pair<Target, spv::Decoration>, std::uint32_t> decorations_;
};

}  // namespace gradgate::shader
