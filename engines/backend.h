// What a device implements: allocate, copy, and the six kernels. Engine does everything that devices share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engines/description.h"
#include "engines/kernels.h"

namespace gradgate::engines {

/// A backend's own handle on device memory.
struct Memory {
  virtual ~Memory() = default;
};

/// Called by one thread at a time, and outlives its memory.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Description describe() const = 0;
  virtual std::unique_ptr<Memory> allocate(std::int64_t bytes) = 0;
  virtual void upload(Memory& memory, std::int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void download(Memory& memory, std::int64_t offset, std::span<std::byte> bytes) = 0;

  // Kernels arrive in normal form (see normal_form.h), with every view inside its buffer.
  virtual void run(const Map& map) = 0;
  virtual void run(const Reduce& reduce) = 0;
  virtual void run(const Scan& scan) = 0;
  virtual void run(const Matmul& matmul) = 0;
  virtual void run(const Gather& gather) = 0;
  virtual void run(const Scatter& scatter) = 0;
};

}  // namespace gradgate::engines
