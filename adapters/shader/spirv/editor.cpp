#include "adapters/shader/spirv/editor.h"

#include <algorithm>
#include <utility>

namespace gradgate::shader {

using spv::Op;

Editor::Editor(const Module& module, Id entry)
    : module_(module), former_entry_(entry), entry_(entry), next_id_(module.bound()) {
  for (const Instruction& at : module.instructions()) {
    if (at.op >= Op::OpTypeVoid && at.op <= Op::OpTypeFunction && at.op != Op::OpTypePointer)
      types_.try_emplace({at.op, at.operands}, at.result);
    if (at.op != Op::OpVariable) continue;
    if (const auto which = module.decoration({at.result}, spv::Decoration::BuiltIn))
      built_ins_[static_cast<spv::BuiltIn>(*which)] = {at.result, module.pointee(at.result).result};
  }
}

void Editor::rewrite(const std::function<void(const Instruction&)>& visit) {
  for (const Instruction& instruction : module_.instructions()) visit(instruction);
}

Words Editor::finish() {
  std::vector<Instruction> all;
  all.reserve(code_.size() + declared_.size());
  for (const spv::Capability capability : capabilities_)
    all.push_back({Op::OpCapability, 0, 0, {word(capability)}});
  for (Instruction& at : code_) {
    const bool mode = at.op == Op::OpExecutionMode || at.op == Op::OpExecutionModeId;
    if ((mode && at.operands[0] != former_entry_) ||
        (at.op == Op::OpEntryPoint && at.operands[1] != former_entry_))
      continue;
    if (mode) at.operands[0] = entry_;
    // Annotations end where the first type begins.
    if (at.op >= Op::OpTypeVoid && at.op <= Op::OpTypeForwardPointer) {
      auto end = all.end();
      while (std::prev(end)->op == Op::OpLine || std::prev(end)->op == Op::OpNoLine) --end;
      all.insert(end, annotations_.begin(), annotations_.end());
      annotations_.clear();
    }
    if (at.op == Op::OpFunction) {
      all.insert(all.end(), declared_.begin(), declared_.end());
      declared_.clear();
    }
    all.push_back(at.op == Op::OpEntryPoint ? entry_point(at) : std::move(at));
  }
  return module_.assemble(all, next_id_);
}

Instruction Editor::entry_point(const Instruction& former) const {
  Instruction point = former;
  point.operands[1] = entry_;
  const std::size_t name_words = former.text(2).size() / sizeof(std::uint32_t) + 1;
  for (const Id variable : interface_) {
    if (std::count(former.operands.begin() + 2 + name_words, former.operands.end(), variable) == 0)
      point.operands.push_back(variable);
  }
  return point;
}

Id Editor::emit(Op op, Id type, Words operands) {
  code_.push_back({op, type, type == 0 ? 0 : fresh(), std::move(operands)});
  return code_.back().result;
}

Id Editor::type(Op op, const Words& operands) {
  Id& known = types_[{op, operands}];
  if (known == 0) known = declare(op, 0, operands);
  return known;
}

Id Editor::declare(Op op, Id type, Words operands) {
  declared_.push_back({op, type, next_id_, std::move(operands)});
  return next_id_++;
}

Id Editor::constant(Id type, std::int64_t value) {
  Id& known = constants_[{type, value}];
  if (known != 0) return known;
  Words words{static_cast<std::uint32_t>(value)};
  if (type < module_.bound() && module_.definition(type).operands[0] == 64)
    words.push_back(static_cast<std::uint32_t>(value >> 32));
  return known = declare(Op::OpConstant, type, std::move(words));
}

Id Editor::variable(spv::StorageClass storage, Id type, Id initial) {
  Words operands{word(storage)};
  if (initial != 0) operands.push_back(initial);
  const Id made = declare(Op::OpVariable, pointer_type(storage, type), std::move(operands));
  list(made, storage);
  return made;
}

void Editor::list(Id variable, spv::StorageClass storage) {
  if (storage == spv::StorageClass::Input || module_.version() >= 0x10400) interface_.insert(variable);
}

void Editor::require(spv::Capability capability) { capabilities_.insert(capability); }

Id Editor::to_uint(Id value) {
  const Instruction& type = module_.type_of(value);
  if (type.result == uint_type()) return value;
  const bool has_sign = type.operands[1] != 0;
  return emit(type.operands[0] == 32 ? Op::OpBitcast
              : has_sign             ? Op::OpSConvert
                                     : Op::OpUConvert,
              uint_type(), {value});
}

Id Editor::built_in(spv::BuiltIn which, std::optional<std::uint32_t> axis) {
  const Id wanted = axis ? type(Op::OpTypeVector, {uint_type(), 3}) : uint_type();
  auto& [input, held] = built_ins_[which];
  if (input == 0) {
    input = variable(spv::StorageClass::Input, held = wanted);
    annotate(Op::OpDecorate, {input, word(spv::Decoration::BuiltIn), word(which)});
  }
  list(input, spv::StorageClass::Input);
  Id value = emit(Op::OpLoad, held, {input});
  if (held != wanted) value = emit(Op::OpBitcast, wanted, {value});
  return axis ? emit(Op::OpCompositeExtract, uint_type(), {value, *axis}) : value;
}

void Editor::define(Id function, std::size_t parameters, const std::function<void(const Words&)>& body) {
  const Id nothing = type(Op::OpTypeVoid);
  Words signature(parameters + 1, uint_type());
  signature[0] = nothing;
  code_.push_back({Op::OpFunction, nothing, function, {0, type(Op::OpTypeFunction, signature)}});
  Words arguments(parameters);
  for (Id& argument : arguments) argument = emit(Op::OpFunctionParameter, uint_type(), {});
  label(fresh());
  body(arguments);
  emit(Op::OpReturn, 0, {});
  emit(Op::OpFunctionEnd, 0, {});
}

void Editor::call(Id function, Words arguments) {
  arguments.insert(arguments.begin(), function);
  emit(Op::OpFunctionCall, type(Op::OpTypeVoid), std::move(arguments));
}

void Editor::enter_through(const std::function<void()>& body) {
  define(entry_ = fresh(), 0, [&](const Words&) { body(); });
}

void Editor::when(Id condition, const std::function<void()>& body) {
  const Id inside = fresh();
  const Id after = fresh();
  emit(Op::OpSelectionMerge, 0, {after, 0});
  emit(Op::OpBranchConditional, 0, {condition, inside, after});
  label(inside);
  body();
  emit(Op::OpBranch, 0, {after});
  label(after);
}

void Editor::loop(Id first, Id end, Id step, const std::function<void(Id)>& body) {
  const Id before = fresh();
  const Id header = fresh();
  const Id inside = fresh();
  const Id again = fresh();
  const Id after = fresh();
  const Id next = fresh();
  emit(Op::OpBranch, 0, {before});
  label(before);
  emit(Op::OpBranch, 0, {header});
  label(header);
  const Id index = emit(Op::OpPhi, uint_type(), {first, before, next, again});
  const Id goes_on = emit(Op::OpULessThan, bool_type(), {index, end});
  emit(Op::OpLoopMerge, 0, {after, again, word(spv::LoopControlMask::DontUnroll)});
  emit(Op::OpBranchConditional, 0, {goes_on, inside, after});
  label(inside);
  body(index);
  emit(Op::OpBranch, 0, {again});
  label(again);
  code_.push_back({Op::OpIAdd, uint_type(), next, {index, step}});
  emit(Op::OpBranch, 0, {header});
  label(after);
}

}  // namespace gradgate::shader
