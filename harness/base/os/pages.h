// Pages of memory with an access of their own, and what catches a touch of them.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace gradgate {

enum class Access { none, read, write };

std::size_t page_size();
/// Zeros. A child process sees the same memory only if it is `shared`.
std::shared_ptr<std::byte> map_pages(std::size_t bytes, Access access, bool shared = false);
/// Returns whether it could. Safe inside a FaultCatcher's `mend`.
bool protect(std::span<std::byte> pages, Access access);

/// While it lives, a forbidden access calls `mend` with its address, and is tried again if that returns true.
/// Otherwise it crashes as it would have. The innermost catcher alone hears.
class FaultCatcher {
 public:
  explicit FaultCatcher(std::function<bool(std::byte*)> mend);
  FaultCatcher(const FaultCatcher&) = delete;
  FaultCatcher& operator=(const FaultCatcher&) = delete;
  ~FaultCatcher();

 private:
  std::function<bool(std::byte*)> mend_;
  const std::function<bool(std::byte*)>* outer_;
};

/// Runs `work` in a silent child process, and returns whether it came to its end in time. It is not tried if
/// this process has threads beyond a worker's own.
bool run_in_child(const std::function<void()>& work, std::chrono::steady_clock::duration patience);

}  // namespace gradgate
