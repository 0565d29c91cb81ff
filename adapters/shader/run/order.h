// Which events of a trace the shader has put in order, whatever the device.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "adapters/shader/spirv/trace.h"

namespace gradgate::shader {

/// Events are named by their place in the trace.
class Order {
 public:
  /// Both must outlive it.
  Order(std::span<const Event> events, std::span<const Site> sites);

  /// Whether either must be over before the other starts: by program order, a barrier of the work group or of
  /// a subgroup, or an atomic between memory barriers. Which of the two the trace lists first says nothing.
  bool holds(std::uint32_t one, std::uint32_t other) const;

 private:
  /// When an invocation, or a work group, let others go on, and when it waited for them.
  struct Signals {
    std::vector<std::uint32_t> sent;
    std::vector<std::uint32_t> received;

    bool reach(std::uint32_t earlier, const Signals& other, std::uint32_t later) const;
  };
  struct Invocation {
    std::uint32_t subgroup = 0;
    Signals barriers;
    Signals meetings;  ///< Barriers and exchanges.
    Signals atomics;
  };

  bool precedes(std::uint32_t earlier, std::uint32_t later) const;
  /// The first atomic by which its work group can tell others that this access is over.
  std::optional<std::uint32_t> published(std::uint32_t access) const;
  /// The last atomic that its work group has surely read before this access.
  std::optional<std::uint32_t> informed(std::uint32_t access) const;

  std::span<const Event> events_;
  std::span<const Site> sites_;
  std::unordered_map<std::uint64_t, Invocation> invocations_;
  std::unordered_map<std::uint32_t, Signals> groups_;
};

/// One number for each invocation of a dispatch.
inline std::uint64_t author(const Event& event) {
  return std::uint64_t{event.group} << 32 | event.invocation;
}

}  // namespace gradgate::shader
