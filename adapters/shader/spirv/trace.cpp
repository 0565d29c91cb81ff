#include "adapters/shader/spirv/trace.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "adapters/shader/spirv/editor.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

using spv::BuiltIn;
using spv::Decoration;
using spv::Op;
using spv::StorageClass;
using Kind = Site::Kind;
using Space = Site::Space;

constexpr std::uint32_t event_words = sizeof(Event) / sizeof(std::uint32_t);
/// Each number of a store is logged by code of its own.
constexpr std::uint64_t most_stored_bytes = 1024;
constexpr std::uint64_t most_loaded_bytes = 1 << 16;

/// A storage buffer of words, added to a module.
class Log {
 public:
  Log(const Module& module, Editor& editor, Location location) : editor_(editor) {
    // Before SPIR-V 1.3 a storage buffer was a uniform with a decoration.
    const bool old = module.version() < 0x10300;
    storage_ = old ? StorageClass::Uniform : StorageClass::StorageBuffer;
    const Id array = editor.declare(Op::OpTypeRuntimeArray, 0, {editor.uint_type()});
    const Id block = editor.declare(Op::OpTypeStruct, 0, {array});
    variable_ = editor.variable(storage_, block);
    editor.annotate(Op::OpDecorate, {array, word(Decoration::ArrayStride), 4});
    editor.annotate(Op::OpDecorate, {block, word(old ? Decoration::BufferBlock : Decoration::Block)});
    editor.annotate(Op::OpMemberDecorate, {block, 0, word(Decoration::Offset), 0});
    editor.annotate(Op::OpDecorate, {variable_, word(Decoration::DescriptorSet), location.first});
    editor.annotate(Op::OpDecorate, {variable_, word(Decoration::Binding), location.second});
    const auto model = std::ranges::find(module.instructions(), Op::OpMemoryModel, &Instruction::op);
    scope_ =
        model->operands[1] == word(spv::MemoryModel::Vulkan) ? spv::Scope::QueueFamily : spv::Scope::Device;
  }

  Id at(Id index) {
    return editor_.emit(Op::OpAccessChain, editor_.pointer_type(storage_, editor_.uint_type()),
                        {variable_, editor_.uint(0), index});
  }

  /// Keeps the entries of the log on one side of it from passing the accesses on the other.
  void fence(bool subgroup_only) {
    using enum spv::MemorySemanticsMask;
    editor_.emit(Op::OpMemoryBarrier, 0,
                 {editor_.uint(word(subgroup_only ? spv::Scope::Subgroup : scope_)),
                  editor_.uint(word(AcquireRelease | UniformMemory | WorkgroupMemory))});
  }

  Id update_count(Op atomic, Id value) {
    return editor_.emit(atomic, editor_.uint_type(),
                        {at(editor_.uint(0)), editor_.uint(word(scope_)), editor_.uint(0), value});
  }

 private:
  Editor& editor_;
  StorageClass storage_;
  spv::Scope scope_;
  Id variable_;
};

Id increment(Editor& editor, Id counter) {
  const Id next =
      editor.compute(Op::OpIAdd, editor.emit(Op::OpLoad, editor.uint_type(), {counter}), editor.uint(1));
  editor.emit(Op::OpStore, 0, {counter, next});
  return next;
}

bool is_atomic(Op op) {
  return (op >= Op::OpAtomicLoad && op <= Op::OpAtomicXor) || op == Op::OpAtomicFAddEXT ||
         op == Op::OpAtomicFMinEXT || op == Op::OpAtomicFMaxEXT;
}

bool is_chain(Op op) {
  return op == Op::OpAccessChain || op == Op::OpInBoundsAccessChain || op == Op::OpCopyObject;
}

/// How a pointer was made.
struct Path {
  Space space = Space::buffer;
  Id root = 0;
  Words indices;
};

class Tracer {
 public:
  Tracer(const Module& module, const Reflection& reflection, const MemoryLayout& layout, Location log)
      : module_(module),
        reflection_(reflection),
        layout_(layout),
        editor_(module, reflection.function),
        log_(module, editor_, log),
        append_(editor_.fresh()),
        epoch_(editor_.variable(StorageClass::Private, editor_.uint_type(), editor_.uint(0))),
        last_slot_(editor_.variable(StorageClass::Private, editor_.uint_type(), editor_.uint(0))) {}

  Traced rewrite(const std::map<Id, std::size_t>& buffers, std::uint32_t capacity) {
    survey(buffers);
    editor_.rewrite([&](const Instruction& at) { visit(at); });
    editor_.define(append_, 3, [&](const Words& given) { append(given[0], given[1], given[2], capacity); });
    result_.spirv = editor_.finish();
    return std::move(result_);
  }

 private:
  /// Finds the pointers to watch, and what tells whether atomics pass on other memory.
  void survey(const std::map<Id, std::size_t>& buffers) {
    for (const auto& [variable, memory] : buffers) paths_[variable] = {Space::buffer, variable};
    for (const Id variable : reflection_.shared) paths_[variable] = {Space::shared, variable};
    std::set<std::size_t> written;
    for (const Instruction& at : module_.instructions()) {
      if (at.op != Op::OpName && at.op != Op::OpDecorate) {
        for (const Id id : at.uses) users_[id].push_back(&at);
      }
      fences_ |= fences_of(at);
      if (at.op == Op::OpCapability &&
          at.operands[0] == word(spv::Capability::PhysicalStorageBufferAddresses))
        has_addresses_ = true;
      if (is_chain(at.op) && paths_.contains(at.operands[0])) {
        Path& path = paths_[at.result] = paths_[at.operands[0]];
        path.indices.insert(path.indices.end(), at.operands.begin() + 1, at.operands.end());
      } else if (at.op == Op::OpStore || is_atomic(at.op)) {
        const auto path = paths_.find(at.operands[0]);
        if (path != paths_.end() && path->second.space == Space::buffer)
          written.insert(buffers.at(path->second.root));
      }
    }
    // An address may lead to any buffer.
    if (has_addresses_) return;
    std::erase_if(paths_, [&](const auto& entry) {
      const Path& path = entry.second;
      if (path.space != Space::buffer || written.contains(buffers.at(path.root))) return false;
      return std::ranges::none_of(users_[entry.first],
                                  [](const Instruction* user) { return escapes(user->op); });
    });
  }

  std::uint32_t constant(Id id) const {
    const Instruction& given = module_.definition(id);
    return given.op == Op::OpConstant ? given.operands[0] : 0;
  }

  /// The kinds of memory whose accesses an instruction orders with the atomics around it.
  std::uint32_t fences_of(const Instruction& at) const {
    using enum spv::MemorySemanticsMask;
    if (at.op == Op::OpMemoryBarrier) return constant(at.operands[1]);
    if (at.op == Op::OpControlBarrier) return constant(at.operands[2]) & word(UniformMemory);
    const bool ordered =
        is_atomic(at.op) && (constant(at.operands[2]) & word(Acquire | Release | AcquireRelease)) != 0;
    return ordered ? constant(at.operands[2]) : 0;
  }

  bool is_fenced(Id pointer) const {
    using enum spv::MemorySemanticsMask;
    const bool shared = module_.type_of(pointer).operands[0] == word(StorageClass::Workgroup);
    return (fences_ & word(shared ? WorkgroupMemory : UniformMemory)) != 0;
  }

  static bool exchanges(Op op) {
    return op > Op::OpGroupNonUniformElect && op <= Op::OpGroupNonUniformQuadSwap;
  }

  /// Whether an instruction that is given a pointer may write through it unseen, or pass it on.
  static bool escapes(Op op) {
    return op == Op::OpFunctionCall || op == Op::OpSelect || op == Op::OpPhi || op == Op::OpPtrAccessChain ||
           op == Op::OpCopyMemory || op == Op::OpCooperativeMatrixStoreKHR || op == Op::OpReturnValue;
  }

  void visit(const Instruction& at) {
    follow_line(at);
    // A memory barrier makes no invocation wait, at any scope.
    const bool barrier = at.op == Op::OpControlBarrier;
    if (exchanges(at.op) || (barrier && constant(at.operands[0]) == word(spv::Scope::Subgroup))) {
      meet(Kind::arrive, barrier);
      editor_.keep(at);
      meet(Kind::leave, barrier);
      return;
    }
    if (at.op == Op::OpControlBarrier) increment(editor_, epoch_);
    const bool accesses = at.op == Op::OpLoad || at.op == Op::OpStore || is_atomic(at.op);
    const bool logged = accesses && log_access(at);
    if ((escapes(at.op) || at.op == Op::OpCooperativeMatrixLoadKHR) &&
        std::ranges::any_of(at.uses, [&](Id id) { return paths_.contains(id); })) {
      result_.unseen.push_back(line_);
    }
    const bool signals = logged && is_atomic(at.op) && is_fenced(at.operands[0]);
    if (signals) log_.fence(/*subgroup_only=*/false);
    editor_.keep(at);
    if (!signals || !users_.contains(at.result)) return;
    log_.fence(/*subgroup_only=*/false);
    log({.kind = Kind::acquired, .space = result_.sites.back().space}, editor_.uint(0), editor_.uint(0));
  }

  void follow_line(const Instruction& at) {
    const auto set = [&](Id file, std::uint32_t line) {
      line_ =
          phrase("{}:{}", std::filesystem::path(module_.definition(file).text(0)).filename().string(), line);
    };
    if (at.op == Op::OpLine) set(at.operands[0], at.operands[1]);
    if (at.op == Op::OpNoLine || at.op == Op::OpFunctionEnd) line_.clear();
    constexpr std::uint32_t debug_line = 103;
    if (at.op == Op::OpExtInst && at.operands[1] == debug_line &&
        module_.definition(at.operands[0]).text(0).starts_with("NonSemantic.Shader.DebugInfo.")) {
      set(module_.definition(at.operands[2]).operands[2], constant(at.operands[3]));
    }
  }

  void meet(Kind kind, bool barrier) {
    if (paths_.empty() && !has_addresses_) return;
    editor_.require(spv::Capability::GroupNonUniform);
    // Older modules cannot ask which subgroup they are in, so it counts as the whole work group.
    const Id subgroup =
        module_.version() >= 0x10300 ? editor_.built_in(BuiltIn::SubgroupId) : editor_.uint(0);
    if (kind == Kind::leave) log_.fence(/*subgroup_only=*/true);
    log({.kind = kind, .orders_writes = barrier}, editor_.uint(0), subgroup);
    if (kind == Kind::arrive) log_.fence(/*subgroup_only=*/true);
  }

  /// Where an access lands, as values of the shader.
  struct Aim {
    Placed type;
    Id offset = 0;
    Id strays = 0;  ///< Whether an index into shared memory is out of bounds; 0 if none can be.
    Id index = 0;   ///< That index.
    Id length = 0;  ///< Of its array.
  };

  Aim aim_along(const Path& path) {
    Aim aim{{module_.pointee(path.root).result}, editor_.uint(0)};
    for (const Id given : path.indices) {
      const Placed whole = aim.type;
      const bool member = module_.definition(whole.type).op == Op::OpTypeStruct;
      aim.type = layout_.part(whole, member ? constant(given) : 0);
      const Id index = editor_.to_uint(given);
      const Id distance = editor_.uint(layout_.offset(whole, member ? constant(given) : 1));
      aim.offset = editor_.compute(Op::OpIAdd, aim.offset,
                                   member ? distance : editor_.compute(Op::OpIMul, index, distance));
      if (member || path.space != Space::shared || layout_.parts(whole.type) == 0) continue;
      const Id length = editor_.uint(layout_.parts(whole.type));
      const Id outside = editor_.emit(Op::OpUGreaterThanEqual, editor_.bool_type(), {index, length});
      const bool first = aim.strays == 0;
      aim.index = first ? index : select(outside, index, aim.index);
      aim.length = first ? length : select(outside, length, aim.length);
      aim.strays =
          first ? outside : editor_.emit(Op::OpLogicalOr, editor_.bool_type(), {outside, aim.strays});
    }
    return aim;
  }

  Id select(Id condition, Id then, Id otherwise) {
    return editor_.emit(Op::OpSelect, editor_.uint_type(), {condition, then, otherwise});
  }

  bool log_access(const Instruction& at) {
    const Id pointer = at.operands[0];
    Site site{.kind = at.op == Op::OpLoad         ? Kind::read
                      : at.op == Op::OpStore      ? Kind::write
                      : at.op == Op::OpAtomicLoad ? Kind::atomic_read
                                                  : Kind::atomic};
    Aim aim{{module_.pointee(pointer).result}};
    if (const auto path = paths_.find(pointer); path != paths_.end()) {
      site.space = path->second.space;
      site.variable = path->second.root;
      aim = aim_along(path->second);
    } else if (module_.type_of(pointer).operands[0] == word(StorageClass::PhysicalStorageBuffer)) {
      site.space = Space::address;
      editor_.require(spv::Capability::Int64);
      const Id address = editor_.emit(Op::OpConvertPtrToU, editor_.type(Op::OpTypeInt, {64, 0}), {pointer});
      aim.offset = editor_.emit(Op::OpUConvert, editor_.uint_type(), {address});
    } else {
      return false;
    }
    if (layout_.packed_bytes(aim.type.type) >
        (site.kind == Kind::write ? most_stored_bytes : most_loaded_bytes)) {
      result_.unseen.push_back(line_);
    } else if (site.kind == Kind::write) {
      log_store(site, aim, aim.type, at.operands[1], 0);
    } else {
      add_spans(site, aim.type, 0, site.kind == Kind::read ? parts_used(at) : std::set<std::uint32_t>());
      log(std::move(site), aim, editor_.uint(0));
    }
    return true;
  }

  /// For `v.xy` a compiler loads all of `v`. Empty means every part.
  std::set<std::uint32_t> parts_used(const Instruction& load) {
    std::set<std::uint32_t> used;
    for (const Instruction* user : users_[load.result]) {
      if (user->op == Op::OpCompositeExtract) {
        used.insert(user->operands[1]);
      } else if (user->op == Op::OpVectorShuffle && user->operands[0] == user->operands[1]) {
        for (const std::uint32_t index : std::span(user->operands).subspan(2))
          used.insert(index % layout_.parts(load.type));
      } else {
        return {};
      }
    }
    return used;
  }

  void add_spans(Site& site, const Placed& type, std::uint32_t offset,
                 const std::set<std::uint32_t>& used) const {
    const std::uint32_t parts = layout_.parts(type.type);
    if (parts == 0)
      site.spans.push_back({offset, static_cast<std::uint32_t>(layout_.packed_bytes(type.type))});
    for (std::uint32_t index = 0; index < parts; ++index) {
      if (used.empty() || used.contains(index))
        add_spans(site, layout_.part(type, index), offset + layout_.offset(type, index), {});
    }
  }

  void log_store(Site site, const Aim& aim, const Placed& type, Id value, std::uint32_t offset) {
    const Instruction& whole = module_.definition(type.type);
    const bool vector = whole.op == Op::OpTypeVector;
    if (!vector && layout_.parts(type.type) > 0) {
      for (std::uint32_t index = 0; index < layout_.parts(type.type); ++index) {
        const Placed part = layout_.part(type, index);
        log_store(site, aim, part, editor_.emit(Op::OpCompositeExtract, part.type, {value, index}),
                  offset + layout_.offset(type, index));
      }
      return;
    }
    const Instruction& scalar = vector ? module_.definition(whole.operands[0]) : whole;
    const auto bytes = static_cast<std::uint32_t>(layout_.packed_bytes(scalar.result));
    const std::uint32_t count = vector ? whole.operands[1] : 1;
    // A shader that may only store narrow numbers may not take a vector of them apart.
    Id held = scalar.result;
    if (bytes == 1 || bytes == 2) {
      const bool floating = scalar.op == Op::OpTypeFloat;
      held = floating ? editor_.type(Op::OpTypeFloat, {32}) : editor_.uint_type();
      value = editor_.emit(floating ? Op::OpFConvert : Op::OpUConvert,
                           vector ? editor_.type(Op::OpTypeVector, {held, count}) : held, {value});
    }
    for (std::uint32_t index = 0; index < count && bytes > 0; ++index) {
      std::uint32_t at = offset + (vector ? layout_.offset(type, index) : 0);
      for (const Id bits : words_of(
               vector ? editor_.emit(Op::OpCompositeExtract, held, {value, index}) : value, scalar, bytes)) {
        site.spans = {{at, std::min(bytes, 4U)}};
        log(site, aim, bits);
        at += 4;
      }
    }
  }

  Words words_of(Id value, const Instruction& scalar, std::uint32_t bytes) {
    const Id uint = editor_.uint_type();
    if (scalar.op == Op::OpTypeBool) return {select(value, editor_.uint(1), editor_.uint(0))};
    if (scalar.result == uint || (bytes < 4 && scalar.op == Op::OpTypeInt)) return {value};
    if (bytes < 8) return {editor_.emit(Op::OpBitcast, uint, {value})};
    if (scalar.op == Op::OpTypePointer) {
      editor_.require(spv::Capability::Int64);
      value = editor_.emit(Op::OpConvertPtrToU, editor_.type(Op::OpTypeInt, {64, 0}), {value});
    }
    const Id pair = editor_.emit(Op::OpBitcast, editor_.type(Op::OpTypeVector, {uint, 2}), {value});
    return {editor_.emit(Op::OpCompositeExtract, uint, {pair, 0}),
            editor_.emit(Op::OpCompositeExtract, uint, {pair, 1})};
  }

  std::uint32_t add(Site site) {
    site.line = line_;
    result_.sites.push_back(std::move(site));
    return result_.sites.size() - 1;
  }

  void log(Site site, Id offset, Id value) {
    editor_.call(append_, {editor_.uint(add(std::move(site))), offset, value});
  }

  void log(Site site, const Aim& aim, Id value) {
    if (aim.strays == 0) return log(std::move(site), aim.offset, value);
    const std::uint32_t index = add(std::move(site));
    editor_.call(append_, {select(aim.strays, editor_.uint(index | stray_site), editor_.uint(index)),
                           select(aim.strays, aim.length, aim.offset), select(aim.strays, aim.index, value)});
  }

  /// An invocation that has found the log full leaves it alone. Otherwise all would queue for its one counter
  /// until the driver's watchdog resets the device, and the count could wrap.
  void append(Id site, Id offset, Id value, std::uint32_t capacity) {
    const auto fits = [&](Id slot) {
      return editor_.emit(Op::OpULessThan, editor_.bool_type(), {slot, editor_.uint(capacity)});
    };
    editor_.when(fits(editor_.emit(Op::OpLoad, editor_.uint_type(), {last_slot_})), [&] {
      const Id slot = log_.update_count(Op::OpAtomicIAdd, editor_.uint(1));
      editor_.emit(Op::OpStore, 0, {last_slot_, slot});
      editor_.when(fits(slot), [&] { write_event(slot, site, offset, value); });
    });
  }

  void write_event(Id slot, Id site, Id offset, Id value) {
    Id group = editor_.built_in(BuiltIn::WorkgroupId, 2);
    for (const std::uint32_t axis : {1, 0}) {
      const Id rows = editor_.compute(Op::OpIMul, group, editor_.built_in(BuiltIn::NumWorkgroups, axis));
      group = editor_.compute(Op::OpIAdd, rows, editor_.built_in(BuiltIn::WorkgroupId, axis));
    }
    const Words fields{site,
                       group,
                       editor_.built_in(BuiltIn::LocalInvocationIndex),
                       editor_.emit(Op::OpLoad, editor_.uint_type(), {epoch_}),
                       offset,
                       value};
    const Id start = editor_.compute(Op::OpIMul, slot, editor_.uint(event_words));
    for (std::uint32_t field = 0; field < event_words; ++field) {
      editor_.emit(
          Op::OpStore, 0,
          {log_.at(editor_.compute(Op::OpIAdd, start, editor_.uint(event_words + field))), fields[field]});
    }
  }

  const Module& module_;
  const Reflection& reflection_;
  const MemoryLayout& layout_;
  Editor editor_;
  Log log_;
  Id append_;
  Id epoch_;
  Id last_slot_;  ///< Of the log, that the invocation has asked for.
  std::map<Id, Path> paths_;
  std::map<Id, std::vector<const Instruction*>> users_;
  std::uint32_t fences_ = 0;
  bool has_addresses_ = false;
  std::string line_;
  Traced result_;
};

}  // namespace

Traced traced(const Module& module, const Reflection& reflection, const MemoryLayout& layout,
              const std::map<Id, std::size_t>& buffers, Location log, std::uint32_t capacity) {
  return Tracer(module, reflection, layout, log).rewrite(buffers, capacity);
}

Words counting_laps(const Module& module, Id entry, Location log) {
  Editor editor(module, entry);
  Log count(module, editor, log);
  const Id laps = editor.variable(StorageClass::Private, editor.uint_type(), editor.uint(0));
  editor.rewrite([&](const Instruction& at) {
    if (at.op == Op::OpLoopMerge) increment(editor, laps);
    editor.keep(at);
  });
  editor.enter_through([&] {
    editor.call(entry, {});
    count.update_count(Op::OpAtomicUMax, increment(editor, laps));
  });
  return editor.finish();
}

}  // namespace gradgate::shader
