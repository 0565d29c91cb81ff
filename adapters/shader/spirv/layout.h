// Where the parts of a type lie in memory, once the specialization constants have their values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "adapters/shader/spirv/module.h"

namespace gradgate::shader {

/// A type, with what the struct around it says of its matrices.
struct Placed {
  Id type = 0;
  std::uint32_t matrix_stride = 0;
  bool row_major = false;
};

/// Types without decorations, as in shared memory, are taken to be packed.
class MemoryLayout {
 public:
  /// `constants` holds the bits of specialization constants, by id. `module` must outlive this.
  MemoryLayout(const Module& module, const std::map<std::uint32_t, std::uint32_t>& constants);

  /// Of the members, elements, columns or components; 0 for a scalar, or an array of unknown length.
  std::uint32_t parts(Id type) const;
  /// Any index will do for a type whose parts are alike.
  Placed part(const Placed& whole, std::uint32_t index) const;
  std::uint64_t offset(const Placed& whole, std::uint32_t index) const;
  std::uint64_t packed_bytes(Id type) const;

 private:
  const Module& module_;
  std::map<Id, std::uint32_t> lengths_;  ///< By array type.
};

}  // namespace gradgate::shader
