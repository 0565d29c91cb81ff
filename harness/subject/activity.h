// What a check is doing, for the report of a crash.
#pragma once

#include <string>

namespace gradgate {

/// Announced to a Listener.
struct Activity {
  std::string text;  ///< Such as "with axis 0 of input0 at length 17". Empty once it is over.
  /// The inputs may not fit each other, so a crash need not be a fault. See RunOptions.
  bool guessing = false;
};

}  // namespace gradgate
