// Makes shared memory as harmless and as repeatable as the guards make buffers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "adapters/shader/spirv/layout.h"
#include "adapters/shader/spirv/reflection.h"

namespace gradgate::shader {

/// What one variable starts with in place of zeros: one of the audit's poisons, by its index.
struct SharedPoison {
  Id variable = 0;
  std::size_t which = 0;
  auto operator<=>(const SharedPoison&) const = default;
};

/// The module with each index into shared memory clamped, and with that memory filled before the shader
/// starts. `module` may be a rewritten one; `entry` is its entry point's function.
Words with_tame_shared_memory(const Module& module, Id entry, std::span<const Id> variables,
                              const MemoryLayout& layout, std::uint32_t invocations,
                              const std::optional<SharedPoison>& poison);

}  // namespace gradgate::shader
