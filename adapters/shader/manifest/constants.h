// The numbers that a manifest gives a shader: push constants, uniform buffers and specialization constants.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>

#include "adapters/shader/manifest/node.h"
#include "adapters/shader/program.h"

namespace gradgate::shader {

/// The index of the tensor with a name. Blames the node if there is none.
using FindTensor = std::function<std::size_t(const Node& place, const std::string& name)>;

/// From an array with a value for each member in order, or an object with one for each member's name.
/// A member that the object lacks takes its value from `shared`, or else from the key "*" of either.
Block read_block(const Node& values, std::span<const Member> members, const FindTensor& find,
                 const std::optional<Node>& shared = std::nullopt);

/// The bits of each constant given, by id, from an object whose keys are names or ids.
std::map<std::uint32_t, std::uint32_t> read_specialization(const Node& values,
                                                           std::span<const SpecializationConstant> constants);

}  // namespace gradgate::shader
