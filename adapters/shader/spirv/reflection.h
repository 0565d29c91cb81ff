// What a compute shader expects to be given.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "adapters/shader/spirv/module.h"
#include "engines/vulkan/device.h"

namespace gradgate::shader {

struct Scalar {
  enum class Kind { floating, signed_integer, unsigned_integer, boolean, address };
  Kind kind = Kind::floating;
  std::uint32_t bits = 32;
  std::uint32_t offset = 0;  ///< In bytes, from the start of its block.
};

/// A member of a block. Vectors, matrices (column by column), arrays and structs are flattened.
struct Member {
  std::string name;
  std::vector<Scalar> scalars;    ///< For an array of a storage buffer, those of its first element.
  std::uint32_t open_stride = 0;  ///< If it is an array without a length.
};

using vulkan::Location;

/// The array without a length that may end a storage buffer.
struct OpenArray {
  std::uint32_t member = 0;
  std::uint32_t offset = 0;
  std::uint32_t stride = 0;
};

/// A storage or uniform buffer. Several may share a location, as views of one memory.
struct Resource {
  Id variable = 0;
  Location location;
  std::string name;
  bool uniform = false;
  bool used = false;  ///< By the entry point or what it calls.
  bool writable = false;
  std::vector<Member> members;
  std::uint64_t fixed_bytes = 0;  ///< What lies before an open array, or the whole block.
  std::optional<OpenArray> open_array;
};

struct SpecializationConstant {
  std::uint32_t id = 0;
  std::string name;
  Scalar type;
};

/// The size of a work group along one axis.
struct GroupAxis {
  std::uint32_t size = 1;
  std::optional<std::uint32_t> constant;  ///< The specialization constant that replaces `size` if given.
};

struct Reflection {
  std::vector<Resource> resources;
  std::vector<Member> push_constants;
  bool uses_push_constants = false;
  std::vector<SpecializationConstant> constants;
  std::array<GroupAxis, 3> group;
  bool uses_atomics = false;
  bool reinterprets = false;  ///< It makes floats of the bits of integers, or the reverse.
  std::vector<Id> shared;     ///< The variables in shared memory that it uses.
  /// It combines or moves values across whole subgroups, or asks how they are laid out.
  bool uses_subgroups = false;
  bool reads_subgroup_size = false;  ///< Or their number.
  Id function = 0;                   ///< The entry point's.
};

/// The function of a compute entry point.
Id find_entry(const Module& module, const std::string& entry);

/// Throws std::invalid_argument if there is no such compute entry point, or if it uses something other than
/// single buffers, such as an image.
Reflection reflect(const Module& module, const std::string& entry);

/// The members of a buffer with every element of their arrays, but for one without a length.
std::vector<Member> whole_members(const Module& module, const Resource& resource);

}  // namespace gradgate::shader
