// Guards: memory after each tensor that catches every access outside it.
//
// A buffer is [tensor | guard for indices past the end | guard for negative indices]. The shader's indices
// are rewritten to stay inside that, however wild they are.
// So a stray access is seen on every driver, and harms nothing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "adapters/shader/spirv/reflection.h"

namespace gradgate::shader {

/// Of both guards together.
inline constexpr std::uint64_t guard_bytes = 16 << 10;

/// Of the elements of an array that can be confined, in bytes.
inline constexpr std::uint64_t max_stride = guard_bytes / 8;
/// A stray access is placed exactly up to this many bytes from the tensor, and clamped further out.
inline constexpr std::int64_t exact_bytes = 4000;

/// The module with its indices confined, and with `length()` still giving the length of the tensor.
/// `tensor_bytes` has an entry for the variable of each storage buffer that holds a tensor.
Words guarded(const Module& module, const Reflection& reflection,
              const std::map<Id, std::uint64_t>& tensor_bytes);

/// Where the shader aimed when it hit the guards at `offset`. Both count bytes from the start of the tensor.
std::int64_t aimed_offset(std::uint64_t offset, std::uint64_t tensor_bytes,
                          const std::optional<OpenArray>& array);

}  // namespace gradgate::shader
