// One instance of a plugin's layer: owns it, and keeps track of where its tensors are.
#pragma once

#include <gradgate/c.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/c/call.h"
#include "harness/subject/case.h"

namespace gradgate::c {

class Layer {
 public:
  static Layer create(const GradgateCase& callbacks, std::size_t engine, const Build& build,
                      std::span<const DLTensor> parameters = {});
  Layer clone();
  /// The same layer of the plugin, behind other callbacks.
  Layer with(const GradgateCase& callbacks) const;

  const GradgateCase& callbacks() const { return callbacks_; }

  /// Calls `callback(layer, arguments..., reply)`; see `call`.
  template <class Callback, class... Arguments>
  Answer invoke(std::string_view name, Callback callback, Arguments... arguments) {
    listed_.reset();
    mirrors_.clear();
    latest_ = handle_.get();
    return call(
        name, [&](GradgateReply* reply) { return callback(handle_.get(), arguments..., reply); },
        downloader(), key_);
  }

  /// The slots as the plugin lists them, asked for again after any callback, which may have moved them.
  std::vector<ListedSlot>& listed();
  /// The slot, or a copy of it on the host. Valid until the next callback.
  DLTensor tensor(const std::string& slot);
  /// Takes what was written to `tensor(slot)` to the device, if the slot is on one.
  void commit(const std::string& slot);
  TensorView& view(const std::string& slot);
  /// Copy a tensor of a device.
  HostTensor download(const DLTensor& tensor);
  void upload(const DLTensor& tensor, HostTensor& from);

 private:
  Layer(const GradgateCase& callbacks, std::shared_ptr<void> handle, Key key);

  Download downloader();

  GradgateCase callbacks_;
  /// Shared only because, unlike unique_ptr, it also releases a null handle: a layer may have no state.
  std::shared_ptr<void> handle_;
  Key key_;
  std::optional<std::vector<ListedSlot>> listed_;
  std::map<std::string, HostTensor> mirrors_;
  /// The layer that was last called or read. Another's mirrors may be stale, since a faulty copy shares
  /// memory.
  static inline const void* latest_ = nullptr;
};

}  // namespace gradgate::c
