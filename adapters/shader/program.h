// A manifest at one of its sizes: tensors and dispatches, with every expression worked out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "adapters/shader/spirv/reflection.h"
#include "core/case.h"

namespace gradgate::shader {

enum class Element { float32, int32, uint32 };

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
  Element element = Element::float32;
  std::array<double, 2> range{-1, 1};   ///< Of a slot's random values.
  Values values;                        ///< Instead of random ones, unless empty.
  std::string reference_name;           ///< What the reference calls it, if the manifest says.
  std::optional<std::size_t> gradient;  ///< The tensor "grad(NAME)".

  std::int64_t size() const { return element_count(shape); }
  std::uint64_t bytes() const { return size() * sizeof(std::uint32_t); }
  Dtype dtype() const { return element == Element::float32 ? Dtype::float32 : Dtype::integer; }
  Slot slot() const { return {name, role, shape, dtype()}; }

  std::uint32_t encode(double value) const;
  double decode(std::uint32_t word) const;
  Words encode(std::span<const double> numbers) const;
  Values decode(std::span<const std::uint32_t> words) const;
};

struct Shader {
  Module module;
  std::string entry;
  Reflection reflection;
};

using Bytes = std::vector<std::byte>;

struct BoundTensor {
  std::size_t tensor = 0;
  bool writable = false;
  std::optional<OpenArray> array;
};

struct Dispatch {
  std::shared_ptr<const Shader> shader;
  /// Those that the shader uses: a tensor, or the contents of a uniform buffer.
  std::map<Location, std::variant<BoundTensor, Bytes>> bindings;
  Bytes push_constants;
  std::map<std::uint32_t, std::uint32_t> constants;
  std::array<std::uint32_t, 3> groups{1, 1, 1};
  /// Made by the first run, and shared by every subject of the case.
  mutable std::shared_ptr<vulkan::Pipeline> pipeline;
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

  /// The indices of the tensors with this use.
  std::vector<std::size_t> all(Use use) const;
  /// The values of each slot as built.
  std::vector<Words> initial_values(const Build& build) const;
};

}  // namespace gradgate::shader
