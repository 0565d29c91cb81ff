// Whether an axis is free, or has to be as long as the axes of other tensors that it happens to equal.
#pragma once

#include "contracts/agreement/inputs/screen.h"
#include "contracts/agreement/shapes/dimensions.h"

namespace gradgate {

enum class Freedom {
  free,     ///< The outputs follow it, and no other tensor does.
  tied,     ///< With it one shorter, the end of another tensor goes unused.
  unknown,  ///< So a crash or a throw at another length need not be a fault.
};

/// From the look at the example, and one at another `length`.
Freedom freedom_of(const Dimension& dimension, std::span<const Slot> slots, const ScreenResult& usual,
                   const ScreenResult& other, std::int64_t length);

}  // namespace gradgate
