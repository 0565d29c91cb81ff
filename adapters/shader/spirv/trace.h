// Makes a shader log each access to memory that another invocation could touch, and each barrier.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "adapters/shader/spirv/layout.h"
#include "adapters/shader/spirv/reflection.h"

namespace gradgate::shader {

/// One entry of the log. The log starts with one whose `site` counts the others, and passes the capacity
/// if they did not fit.
///
/// Its order is that of time only within one invocation, and among the events by which invocations signal to
/// each other: atomics in a shader with memory barriers, and meetings. A GPU may delay any other entry.
struct Event {
  std::uint32_t site;
  std::uint32_t group;       ///< In row-major order, x fastest.
  std::uint32_t invocation;  ///< gl_LocalInvocationIndex.
  std::uint32_t epoch;       ///< How many barriers of the work group the invocation has passed.
  std::uint32_t offset;      ///< In bytes; for an access by address, the low half of that.
  /// What a write stores; else 0. At a meeting, gl_SubgroupID.
  std::uint32_t value;
};

/// A place in the shader that logs events.
struct Site {
  enum class Kind {
    read,
    write,  ///< Of one number, or half of one that has 64 bits.
    atomic,
    atomic_read,
    acquired,  ///< After an atomic whose result the shader uses, in a shader with memory barriers.
    arrive,    ///< Before a meeting of a subgroup.
    leave,     ///< After it.
  };
  enum class Space { buffer, address, shared };
  struct Span {
    std::uint32_t offset;
    std::uint32_t bytes;
  };

  Kind kind = Kind::read;
  Space space = Space::buffer;
  Id variable = 0;
  std::vector<Span> spans;  ///< From the event's offset.
  /// Of a meeting: it is a barrier. Otherwise it only exchanges values, so that earlier reads have ended.
  bool orders_writes = false;
  std::string line;  ///< Such as "row.glsl:14"; empty for SPIR-V without debug information.
};

/// Marks the site of an access to shared memory with an index out of bounds. Its `value` is that index, and
/// its `offset` the length of the array.
inline constexpr std::uint32_t stray_site = 1U << 31;

struct Traced {
  Words spirv;
  std::vector<Site> sites;
  std::vector<std::string> unseen;  ///< The lines that reach memory in a way that is not logged.
};

/// `buffers` numbers the memory behind each storage buffer to watch; one that nothing writes is not logged.
/// The log is bound at `log`, and has room for `capacity` events besides its first.
Traced traced(const Module& module, const Reflection& reflection, const MemoryLayout& layout,
              const std::map<Id, std::size_t>& buffers, Location log, std::uint32_t capacity);

/// The module, leaving in the count of its log the most laps of loops that any invocation ran.
Words counting_laps(const Module& module, Id entry, Location log);

}  // namespace gradgate::shader
