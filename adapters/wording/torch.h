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

[[noreturn]] inline void throw_by_torch_wording(const std::string& message) {
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases,
                               [&](const char* words) { return message.find(words) != std::string::npos; });
  };
  if (says({"can't allocate memory", "out of memory", "std::bad_alloc", "not enough memory"}))
    throw OutOfMemory(message);
  // Other errors also go away when an input is constant, such as a saved tensor that was changed in place.
  // Those are faults, so the words of a refusal are required.
  if (says({"not differentiable", "is not implemented", "requires grad", "require grad", "requires_grad"}))
    throw Refusal(message);
  throw LayerError(message);
}

}  // namespace gradgate
