// For a build without the bridge: its engines are unavailable.
#include "engines/bridge/bridge.h"

namespace gradgate::bridge {
void register_backend() {}
std::optional<c10::Device> device_of(std::string_view) { return std::nullopt; }
engines::Description describe(c10::Device) { return {"built without the bridge"}; }
void flush_caches() {}
Counters counters() { return {}; }
std::map<std::string, std::int64_t> take_fallbacks() { return {}; }
}  // namespace gradgate::bridge
