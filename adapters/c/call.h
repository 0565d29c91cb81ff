// One call into a plugin: collects what it replies, and turns its error code into an exception.
#pragma once

#include <gradgate/c.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/c/tensor.h"
#include "harness/subject/noise.h"

namespace gradgate::c {

struct ListedSlot {
  std::string name;
  Role role;
  TensorView view;
};

struct NamedTensor {
  std::string name;  ///< Empty if the plugin gave none.
  TensorCopy copy;
};

struct Answer {
  std::vector<ListedSlot> slots;
  std::vector<NamedTensor> tensors;
  std::vector<NamedTensor> intermediates;
  std::vector<std::string> fallbacks;
  std::string bytes;
  std::string device;
  std::string driver;
};

/// Brings a tensor from a device. Empty if the plugin has none.
using Download = std::function<HostTensor(const DLTensor&)>;

/// Runs the callback that GradgateCase calls `name`. Throws Unsupported for GRADGATE_UNSUPPORTED, and
/// LayerError for any other failure or a malformed reply. What the plugin draws comes from `key`.
Answer call(std::string_view name, const std::function<std::int32_t(GradgateReply*)>& callback,
            const Download& download = {}, Key key = Key(0));

}  // namespace gradgate::c
