// What LibTorch asks of a backend besides its operators.
#include "engines/bridge/backend.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <mutex>

#include "engines/bridge/bridge.h"
#include "engines/bridge/operators.h"
#include "engines/bridge/storage.h"
#include "engines/cpu/backend.h"
#include "harness/subject/case.h"
#ifdef GRADGATE_VULKAN
#include "engines/vulkan/backend.h"
#endif

namespace gradgate::bridge {
namespace {

constexpr c10::DeviceType device_type = c10::DeviceType::PrivateUse1;

thread_local c10::DeviceIndex current_index = 0;
std::atomic<int> int8_holders = 0;

std::unique_ptr<engines::Backend> open_vulkan() {
#ifdef GRADGATE_VULKAN
  return vulkan::open_backend();
#else
  throw std::runtime_error("this gradgate was built without Vulkan. Build it with -DGRADGATE_VULKAN=ON");
#endif
}

/// Each engine runs its work in order, so a device has one stream and its events have nothing to wait for.
struct Guard : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return device_type; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count; }
  c10::Device getDevice() const override { return {device_type, current_index}; }
  void setDevice(c10::Device device) const override { current_index = resolve(device).index(); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { current_index = device.index(); }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return getStream(stream.device()); }
  bool queryStream(const c10::Stream&) const override { return true; }
  void synchronizeStream(const c10::Stream&) const override {}
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
};

struct Hooks : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override {
    return at::detail::getDefaultCPUGenerator();
  }
  void resizePrivateUse1Bytes(const c10::Storage& storage, std::size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

}  // namespace

c10::Device resolve(c10::Device device) {
  TORCH_CHECK(device.type() == device_type && device.index() < device_count, device,
              " is no engine of gradgate's");
  return device.has_index() ? device : c10::Device(device_type, current_index);
}

engines::Engine& engine_of(c10::Device device) {
  // Never destroyed: static tensors and autograd's threads may still hold buffers while the process exits.
  static const std::array all{new engines::Engine(bundled_engines[0], cpu::open_backend),
                              new engines::Engine(bundled_engines[1], open_vulkan)};
  return *all[resolve(device).index()];
}

void register_backend() {
  static std::once_flag once;
  std::call_once(once, [] {
    static const auto* guard = new Guard;
    c10::register_privateuse1_backend("gradgate");
    c10::impl::DeviceGuardImplRegistrar(device_type, guard);  // NOLINT(bugprone-unused-raii)
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    c10::SetAllocator(device_type, &current_allocator());
    define_operators();
  });
}

std::optional<c10::Device> device_of(std::string_view engine) {
  register_backend();
  for (c10::DeviceIndex index = 0; index < device_count; ++index) {
    if (engine == bundled_engines[index]) return c10::Device(device_type, index);
  }
  return std::nullopt;
}

engines::Description describe(c10::Device device) { return engine_of(device).describe(); }

void flush_caches() {
  for (c10::DeviceIndex index = 0; index < device_count; ++index)
    engine_of({device_type, index}).flush_caches();
}

void reset(c10::Device device) { engine_of(device).reset(); }

Int8Weights::Int8Weights() { ++int8_holders; }
Int8Weights::~Int8Weights() { --int8_holders; }
bool Int8Weights::enabled() { return int8_holders > 0; }

}  // namespace gradgate::bridge
