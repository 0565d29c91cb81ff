// A manifest at one of its sizes: tensors and dispatches, with every expression worked out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "adapters/shader/element.h"
#include "adapters/shader/spirv/layout.h"
#include "adapters/shader/spirv/reflection.h"
#include "harness/subject/case.h"

namespace gradgate::shader {

enum class Use {
  slot,      ///< Has values before forward.
  output,    ///< Written by forward.
  scratch,   ///< Carries results from one dispatch to another, also from forward to backward.
  upstream,  ///< The gradient of an output.
  gradient,  ///< The gradient of a slot.
};

struct Tensor {
  std::string name;
  Use use = Use::slot;
  Role role = Role::input;  ///< Of a slot.
  Shape shape;
  Element element;
  bool packed = false;                  ///< Shaders may see its bytes as numbers of any type.
  std::array<double, 2> range{-1, 1};   ///< Of a slot's random values.
  Values values;                        ///< Instead of random ones, unless empty.
  std::string reference_name;           ///< What the reference calls it, if the manifest says.
  std::optional<std::size_t> gradient;  ///< The tensor "grad(NAME)".
  std::optional<std::size_t> alias;     ///< The tensor whose buffer a gradient is written over.

  std::int64_t size() const { return element_count(shape); }
  std::uint64_t bytes() const { return size() * element.bytes(); }
  Slot slot() const { return {name, role, shape, element.dtype()}; }
};

struct Shader {
  Module module;
  std::string entry;
  Reflection reflection;
};

struct BoundTensor {
  std::size_t tensor = 0;
  bool writable = false;
  std::optional<OpenArray> array;
  /// Those of the tensor, and the rest of its last word where the shader sees it only in words.
  std::uint64_t bytes = 0;
};

/// The contents of push constants, or of a buffer of settings.
struct Block {
  Bytes bytes;
  std::map<std::uint32_t, std::size_t> addresses;  ///< The tensor whose address belongs at each offset.
  bool uniform = false;
};

struct Pipelines;

struct Dispatch {
  std::shared_ptr<const Shader> shader;
  /// Those that the shader uses.
  std::map<Location, std::variant<BoundTensor, Block>> bindings;
  Block push_constants;
  std::map<std::uint32_t, std::uint32_t> constants;
  std::shared_ptr<const MemoryLayout> layout;
  std::array<std::uint32_t, 3> group{1, 1, 1};  ///< The size of each work group.
  std::array<std::uint32_t, 3> groups{1, 1, 1};
  /// Made as runs need them, and shared by every subject of the case.
  mutable std::shared_ptr<Pipelines> pipelines;

  double invocations() const { return 1.0 * group[0] * group[1] * group[2]; }
  /// The tensors whose addresses it is given.
  std::set<std::size_t> addressed() const;
};

/// Fills a tensor with zeros.
struct Clear {
  std::size_t tensor = 0;
};

struct Step {
  std::string name;  ///< Such as "backward[1] (dense.comp)".
  std::variant<Dispatch, Clear> action;

  /// How the step binds a tensor for writing; empty if it cannot write to it.
  std::optional<BoundTensor> writes(std::size_t tensor) const;
};

/// The last of the steps that may write to a tensor; null if none may.
const Step* last_writer(std::span<const Step> steps, std::size_t tensor);

struct Program {
  std::string size;  ///< Such as "m=5,n=9"; empty if the manifest lists no sizes.
  /// Slots come first, in the order of Subject::slots, so a slot and its tensor have one index.
  std::vector<Tensor> tensors;
  std::vector<Step> forward;
  std::vector<Step> backward;
  Declarations declarations;
  bool writes_upstream = false;     ///< Backward is meant to.
  std::uint32_t subgroup_size = 0;  ///< If the manifest requires one.
  mutable bool loops_fit = false;   ///< The driver has been seen to run them to their ends; see run/loops.h.

  /// The indices of the tensors with this use.
  std::vector<std::size_t> all(Use use) const;
  /// The values of each slot as built.
  std::vector<Bytes> initial_values(const Build& build) const;
  /// Fixed gradients for the outputs, for runs that no contract asked for.
  std::vector<Values> any_upstream() const;
  /// The tensor that owns the buffer in which this one lies.
  std::size_t home(std::size_t tensor) const { return tensors[tensor].alias.value_or(tensor); }
  /// Whether the manifest says that backward writes over this input or upstream gradient.
  bool works_in_place(std::size_t tensor) const;
  /// Whether backward leaves anything in the tensor of a gradient.
  bool gives(std::size_t gradient) const;
  /// The steps that dispatch, of forward and then of backward.
  std::vector<const Step*> dispatches() const;
};

}  // namespace gradgate::shader
