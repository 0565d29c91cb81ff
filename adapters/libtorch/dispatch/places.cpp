#include "adapters/libtorch/dispatch/places.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <torch/csrc/profiler/unwind/unwind.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <string_view>

namespace gradgate::libtorch {
namespace {

constexpr std::size_t deepest_stack = 512;
constexpr std::array framework_libraries{"libtorch", "libc10", "libgradgate_libtorch"};
// LibTorch's inline functions are compiled into the layer's library.
constexpr std::array framework_scopes{"at::", "c10::", "torch::", "std::", "gradgate::detail::"};
constexpr std::array framework_headers{"/ATen/", "/c10/", "/torch/csrc/", "/bits/"};

bool starts_with_any(std::string_view text, const auto& starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return text.starts_with(start); });
}

/// Without the return type, and the arguments of the function and of its templates.
std::string qualified_name(std::string_view signature) {
  std::string name;
  int depth = 0;
  for (const char letter : signature) {
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>' || letter == ')') --depth;
  }
  for (auto at = name.find(" const"); at != std::string::npos; at = name.find(" const")) name.erase(at, 6);
  name = name.substr(0, name.find(" [clone"));
  name = name.substr(name.rfind(' ') + 1);
  // An anonymous namespace leaves its colons behind.
  for (auto at = name.find("::::"); at != std::string::npos; at = name.find("::::")) name.erase(at, 2);
  if (name.ends_with("operator")) name += "()";
  return name.starts_with("::") ? name.substr(2) : name;
}

}  // namespace

CallStack call_stack() {
  std::array<void*, deepest_stack> frames{};
  const int count = backtrace(frames.data(), frames.size());
  return {frames.rend() - count, frames.rend()};
}

std::string place_of(const CallStack& stack) {
  bool in_framework = false;
  bool left_framework = false;
  for (void* address : std::views::reverse(stack)) {
    Dl_info library{};
    if (dladdr(address, &library) == 0) continue;
    const std::string file = std::filesystem::path(library.dli_fname).filename();
    if (starts_with_any(file, framework_libraries)) {
      if (left_framework && file.starts_with("libgradgate")) break;  // This is where the layer was called.
      in_framework = true;
      continue;
    }
    if (!in_framework) continue;  // A sanitizer's own frame, around `backtrace`.
    const std::vector<torch::unwind::Frame> frames =
        torch::unwind::symbolize({address}, torch::unwind::Mode::fast);
    if (frames.empty()) break;  // LibTorch reads debug information only on x86-64.
    const torch::unwind::Frame& frame = frames.front();
    const std::string function = qualified_name(frame.funcname);
    left_framework = left_framework || function.starts_with("gradgate::detail::");
    if (function.empty() || function == "??" || starts_with_any(function, framework_scopes)) continue;
    const std::string source = std::filesystem::path(frame.filename).filename();
    const bool inlined = std::ranges::any_of(
        framework_headers, [&](const char* part) { return frame.filename.find(part) != std::string::npos; });
    const bool has_line = source != file && frame.lineno > 0 && source.find(".so") == std::string::npos;
    return has_line && !inlined ? source + ":" + std::to_string(frame.lineno) : function;
  }
  return "the forward";
}

}  // namespace gradgate::libtorch
