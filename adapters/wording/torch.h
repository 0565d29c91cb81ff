// What PyTorch's messages mean. Both torch adapters read them here, so that they cannot drift apart.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>

#include "harness/subject/errors.h"

namespace gradgate {

/// For an error after which nothing runs on `device`.
[[noreturn]] inline void throw_device_lost(const std::string& device, const std::string& message) {
  throw DeviceLost("the device " + device + " was lost: " + message);
}

[[noreturn]] inline void throw_by_torch_wording(const std::string& message, Raised raised) {
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases,
                               [&](const char* words) { return message.find(words) != std::string::npos; });
  };
  if (says({"can't allocate memory", "out of memory", "std::bad_alloc", "not enough memory"}))
    throw OutOfMemory(message);
  // Autograd's errors have no types of their own, and no frame that tells them apart.
  if (says({"modified by an inplace operation", "is being modified inplace", "has been modified inplace",
            "through the graph a second time",
            "a leaf Variable that requires grad is being used in an in-place",
            "refers to a single memory location", "Unpack is being triggered for a tensor that was already",
            "backward can only be called in training mode"}))
    throw LayerError(message, Raised::by_autograd);
  if (says({"returned an invalid gradient", "returned an incorrect number of gradients"}))
    throw LayerError(message);
  // Other errors also go away when an input is constant, such as a saved tensor that was changed in place.
  // Those are faults, so the words of a refusal are required.
  if (says({"not differentiable", "is not implemented", "requires grad", "require grad", "requires_grad"}))
    throw Refusal(message, raised);
  throw LayerError(message, raised);
}

}  // namespace gradgate
