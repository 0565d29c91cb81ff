#include "engines/tampering.h"

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <utility>

namespace gradgate::engines {
namespace {

using Wrapper = std::function<void(const Kernel&, const Launch&)>;

std::array<std::atomic<int>, 3> address_keyed;
std::mutex wrappers_mutex;
std::list<Wrapper> wrappers;

Wrapper newest_wrapper() {
  const std::scoped_lock lock(wrappers_mutex);
  return wrappers.empty() ? nullptr : wrappers.back();
}

}  // namespace

Tampering key_on_address(WeightCache cache) {
  std::atomic<int>& holders = address_keyed[static_cast<int>(cache)];
  ++holders;
  return {&holders, [&holders](const void*) { --holders; }};
}

bool keyed_on_address(WeightCache cache) { return address_keyed[static_cast<int>(cache)] > 0; }

Tampering wrap_kernels(Wrapper wrapper) {
  const std::scoped_lock lock(wrappers_mutex);
  const auto entry = wrappers.insert(wrappers.end(), std::move(wrapper));
  return {&*entry, [entry](const void*) {
            const std::scoped_lock erasing(wrappers_mutex);
            wrappers.erase(entry);
          }};
}

void launch_wrapped(const Kernel& kernel, const Launch& launch) {
  if (const Wrapper wrapper = newest_wrapper()) {
    wrapper(kernel, launch);
  } else {
    launch(kernel);
  }
}

}  // namespace gradgate::engines
