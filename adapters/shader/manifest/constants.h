// The numbers that a manifest gives a shader: push constants, uniform buffers and specialization constants.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "adapters/shader/manifest/node.h"
#include "adapters/shader/program.h"

namespace gradgate::shader {

/// The bytes of a block, from an object with a value for each member's name, or an array with one for each
/// member in order.
Bytes read_block(const Node& values, std::span<const Member> members);

/// The bits of each constant given, by id, from an object whose keys are names or ids.
std::map<std::uint32_t, std::uint32_t> read_specialization(const Node& values,
                                                           std::span<const SpecializationConstant> constants);

}  // namespace gradgate::shader
