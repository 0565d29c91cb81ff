// Finds, in the trace of a dispatch, the accesses that nothing puts in order, and reads of fresh shared
// memory.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "adapters/shader/spirv/trace.h"

namespace gradgate::shader {

/// A byte of a tensor or of a shared variable.
struct Place {
  bool shared = false;
  std::uint32_t memory = 0;  ///< The tensor's index, or the variable's id.
  std::uint32_t offset = 0;
};

struct RaceSearch {
  std::span<const Event> events;
  std::span<const Site> sites;
  /// Where an event lands, given an offset; empty for memory outside every tensor.
  std::function<std::optional<Place>(const Site&, std::uint32_t offset)> locate;
  /// Called with the places of two events in the trace, at most once for each event and element.
  std::function<void(const Place&, std::uint32_t earlier, std::uint32_t later)> on_race;
  std::function<void(const Place&, std::uint32_t read)> on_unwritten;
};

/// Returns false if there were too many accesses, so that only the first were searched.
bool search(const RaceSearch& request);

}  // namespace gradgate::shader
