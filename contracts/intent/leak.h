// "This part must not move that one": change the one, and measure the other.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "contracts/intent/labelled_rig.h"

namespace gradgate::intent {

/// Changing the inputs at some positions of a frame must not move the outputs at others.
struct Partition {
  Flags changed;
  Flags guarded;
};

struct Independence {
  Frame frame;
  std::vector<Partition> partitions;
  /// Whether the output at one position may not move with the input at another.
  std::function<bool(std::int64_t moved, std::int64_t changed)> forbids;
  /// Guard everything that is real, with or without the frame's axes: gradients and buffers too.
  bool guards_all = false;
  std::string breach;  ///< Follows the pair in a message, such as "which comes later".
  std::string hint;
};

/// Partitions that part every two positions of different groups, both ways.
std::vector<Partition> partitions_between(const Values& groups);

/// A failure names a pair of places and the first stage at which one moves with the other, and has a picture.
Outcome seek_leak(LabelledRig& layer, const Independence& independence);

}  // namespace gradgate::intent
