#include "harness/base/os/pages.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <new>
#include <thread>
#include <utility>

namespace gradgate {
namespace {

const std::function<bool(std::byte*)>* innermost = nullptr;
struct sigaction uncaught{};  ///< As it was before the outermost catcher.

int protection_for(Access access) {
  return access == Access::none ? PROT_NONE : access == Access::read ? PROT_READ : PROT_READ | PROT_WRITE;
}

void on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  // The access then happens again, under the former handler.
  if (!(*innermost)(static_cast<std::byte*>(info->si_addr))) sigaction(SIGSEGV, &uncaught, nullptr);
}

/// A child has none of its parent's threads, and must not share a driver's queues. A worker has two.
bool may_fork() {
  std::error_code unknown;
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task", unknown)) <= 2 &&
         !unknown;
}

}  // namespace

std::size_t page_size() { return sysconf(_SC_PAGESIZE); }

std::shared_ptr<std::byte> map_pages(std::size_t bytes, Access access, bool shared) {
  void* start = mmap(nullptr, bytes, protection_for(access),
                     (shared ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

bool protect(std::span<std::byte> pages, Access access) {
  return mprotect(pages.data(), pages.size(), protection_for(access)) == 0;
}

FaultCatcher::FaultCatcher(std::function<bool(std::byte*)> mend)
    : mend_(std::move(mend)), outer_(std::exchange(innermost, &mend_)) {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  if (outer_ == nullptr) sigaction(SIGSEGV, &action, &uncaught);
}

FaultCatcher::~FaultCatcher() {
  if (outer_ == nullptr) sigaction(SIGSEGV, &uncaught, nullptr);
  innermost = outer_;
}

bool run_in_child(const std::function<void()>& work, std::chrono::steady_clock::duration patience) {
  using Clock = std::chrono::steady_clock;
  const pid_t child = may_fork() ? fork() : -1;
  if (child < 0) return false;
  if (child == 0) {
    // Its crashes are not for its parent's handlers.
    close(STDERR_FILENO);
    innermost = nullptr;
    std::signal(SIGSEGV, [](int) { _exit(1); });
    try {
      work();
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 1;
  for (const auto deadline = Clock::now() + patience; waitpid(child, &status, WNOHANG) == 0;) {
    if (Clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return status == 0;
}

}  // namespace gradgate
