// Rewriting a module: new declarations, new code, and the bookkeeping that SPIR-V demands of both.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "adapters/shader/spirv/module.h"

namespace gradgate::shader {

/// An enumerator as an operand.
constexpr std::uint32_t word(auto enumerator) { return static_cast<std::uint32_t>(enumerator); }

class Editor {
 public:
  /// `entry` is the function of the entry point. Other entry points are dropped.
  Editor(const Module& module, Id entry);

  /// Passes each instruction to `visit`, which keeps it, or emits others in its place.
  void rewrite(const std::function<void(const Instruction&)>& visit);
  Words finish();

  void keep(const Instruction& instruction) { code_.push_back(instruction); }
  /// Returns the result, or 0 for an instruction without a type.
  Id emit(spv::Op op, Id type, Words operands);
  Id fresh() { return next_id_++; }

  /// Finds or declares a type that is not an array or a struct.
  Id type(spv::Op op, const Words& operands = {});
  Id uint_type() { return type(spv::Op::OpTypeInt, {32, 0}); }
  Id bool_type() { return type(spv::Op::OpTypeBool); }
  Id pointer_type(spv::StorageClass storage, Id to) {
    return type(spv::Op::OpTypePointer, {word(storage), to});
  }
  Id declare(spv::Op op, Id type, Words operands);
  /// Of an integer type that the module had, or of 32 bits.
  Id constant(Id type, std::int64_t value);
  Id uint(std::uint32_t value) { return constant(uint_type(), value); }
  Id variable(spv::StorageClass storage, Id type, Id initial = 0);
  void annotate(spv::Op op, Words operands) { annotations_.push_back({op, 0, 0, std::move(operands)}); }
  void require(spv::Capability capability);

  /// Arithmetic on 32 bits without a sign.
  Id compute(spv::Op op, Id left, Id right) { return emit(op, uint_type(), {left, right}); }
  /// An integer of the module, of any width, as such a number.
  Id to_uint(Id value);
  /// Loads a built-in input, or with an axis one of its three components.
  Id built_in(spv::BuiltIn which, std::optional<std::uint32_t> axis = std::nullopt);

  /// Only after `rewrite`. Defines a function of such numbers that returns nothing.
  void define(Id function, std::size_t parameters, const std::function<void(const Words&)>& body);
  void call(Id function, Words arguments);
  /// Only after `rewrite`. Starts the shader at `body`, which may call the former entry point.
  void enter_through(const std::function<void()>& body);
  /// These start new blocks, so they are only for new functions.
  void when(Id condition, const std::function<void()>& body);
  void loop(Id first, Id end, Id step, const std::function<void(Id)>& body);

 private:
  void label(Id id) { code_.push_back({spv::Op::OpLabel, 0, id, {}}); }
  void list(Id variable, spv::StorageClass storage);
  Instruction entry_point(const Instruction& former) const;

  const Module& module_;
  Id former_entry_;
  Id entry_;
  Id next_id_;
  std::map<std::pair<spv::Op, Words>, Id> types_;
  std::map<std::pair<Id, std::int64_t>, Id> constants_;
  std::map<spv::BuiltIn, std::pair<Id, Id>> built_ins_;  ///< The variable and the type of its value.
  std::set<Id> interface_;
  std::set<spv::Capability> capabilities_;
  std::vector<Instruction> annotations_;
  std::vector<Instruction> declared_;
  std::vector<Instruction> code_;
};

}  // namespace gradgate::shader
