#include "adapters/c/layer.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "adapters/c/settings.h"
#include "harness/base/phrase.h"
#include "harness/subject/dlpack.h"

namespace gradgate::c {
namespace {

void check(std::vector<ListedSlot>& slots) {
  std::set<std::string_view> names;
  for (ListedSlot& slot : slots) {
    if (!names.insert(slot.name).second) {
      throw LayerError(phrase("slots lists \"{}\" twice", slot.name));
    }
    const bool trained = slot.role == Role::parameter || slot.role == Role::input;
    if (trained && dtype_of(slot.view.tensor()) == Dtype::integer) {
      throw LayerError(phrase("slot \"{}\" holds integers, which have no gradient; list it as {}", slot.name,
                              slot.role == Role::input ? "GRADGATE_CONSTANT" : "GRADGATE_FROZEN"));
    }
  }
}

}  // namespace

Layer::Layer(const GradgateCase& callbacks, std::shared_ptr<void> handle, Key key)
    : callbacks_(callbacks), handle_(std::move(handle)), key_(key) {}

Layer Layer::create(const GradgateCase& callbacks, std::size_t engine, const Build& build,
                    std::span<const DLTensor> parameters) {
  std::vector<GradgateSetting> settings;
  for (const auto& [name, text] : build.parameters)
    settings.push_back({name.c_str(), text.c_str(), number_in(text).value_or(0)});
  const GradgateBuild request{.struct_size = sizeof(GradgateBuild),
                              .data = callbacks.data,
                              .seed = build.seed,
                              .example = build.example,
                              .float64 = build.float64,
                              .engine = engine,
                              .settings = settings.data(),
                              .setting_count = settings.size(),
                              .parameters = parameters.data(),
                              .parameter_count = parameters.size()};
  const Key key = Key(build.seed).fork("plugin").fork(build.example);
  void* handle = nullptr;
  call("create", [&](GradgateReply* reply) { return callbacks.create(&request, &handle, reply); }, {}, key);
  return {callbacks, {handle, callbacks.destroy}, key};
}

Layer Layer::with(const GradgateCase& callbacks) const { return {callbacks, handle_, key_}; }

Layer Layer::clone() {
  void* copy = nullptr;
  invoke("clone", callbacks_.clone, &copy);
  if (handle_ != nullptr && (copy == nullptr || copy == handle_.get())) {
    throw LayerError(
        phrase("clone gave {} instead of a copy", copy == nullptr ? "NULL" : "the layer itself"));
  }
  return {callbacks_, {copy, callbacks_.destroy}, key_};
}

std::vector<ListedSlot>& Layer::listed() {
  if (!listed_) {
    std::vector<ListedSlot> slots = invoke("slots", callbacks_.slots).slots;
    check(slots);
    listed_ = std::move(slots);
  }
  return *listed_;
}

TensorView& Layer::view(const std::string& slot) {
  std::vector<ListedSlot>& slots = listed();
  const auto found = std::ranges::find(slots, slot, &ListedSlot::name);
  if (found == slots.end()) throw LayerError(phrase("slots no longer lists \"{}\"", slot));
  return found->view;
}

DLTensor Layer::tensor(const std::string& slot) {
  TensorView& listed = view(slot);
  if (!listed.on_device()) return listed.tensor();
  if (std::exchange(latest_, handle_.get()) != handle_.get()) mirrors_.clear();
  if (!mirrors_.contains(slot)) mirrors_.emplace(slot, download(listed.tensor()));
  return mirrors_.at(slot).tensor();
}

void Layer::commit(const std::string& slot) {
  if (mirrors_.contains(slot)) upload(view(slot).tensor(), mirrors_.at(slot));
}

HostTensor Layer::download(const DLTensor& tensor) {
  HostTensor host(TensorCopy::zeros_like(tensor), Layout::contiguous);
  call("to_host", [&](GradgateReply* reply) {
    return callbacks_.to_host(handle_.get(), &tensor, host.tensor().data, reply);
  });
  return host;
}

void Layer::upload(const DLTensor& tensor, HostTensor& from) {
  call("to_device", [&](GradgateReply* reply) {
    return callbacks_.to_device(handle_.get(), &tensor, from.tensor().data, reply);
  });
}

Download Layer::downloader() {
  if (callbacks_.to_host == nullptr) return {};
  return [this](const DLTensor& tensor) { return download(tensor); };
}

}  // namespace gradgate::c
