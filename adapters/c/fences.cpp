#include "adapters/c/fences.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "core/phrase.h"

namespace gradgate::c {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t guard_bytes = 1 << 20;
/// NaN in every type of float.
constexpr std::byte nan_byte{0xff};
/// A tiny number in every type of float, and unlike the zeros that stray writes often store.
constexpr std::byte plain_byte{0x01};

constexpr const char* bounds_hint =
    "Check the bounds of the loop, and the tail of a vectorised one. Even a load whose value is dropped "
    "crashes where a tensor ends at the end of a page. --sanitize names the line.";

std::shared_ptr<std::byte> map(std::size_t bytes, int protection, int sharing) {
  void* start = mmap(nullptr, bytes, protection, sharing | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

/// The first stray access to one tensor. Plain data, so that a child process can leave it for its parent.
struct Stray {
  const char* callback;  ///< A literal. Null if there was none.
  bool written;
  std::ptrdiff_t offset;  ///< In bytes from the tensor's start.
};

/// A guard that is touched opens, first for reading and then for writing, so that the plugin can go on.
struct Guard {
  std::byte* start = nullptr;
  std::atomic<std::byte*> touched = nullptr;
  std::atomic<bool> written = false;
};

struct Lent {
  std::string name;
  Shape shape;
  std::ptrdiff_t element_bytes = 0;
  std::shared_ptr<std::byte> mapping;
  std::span<std::byte> pages;
  std::span<std::byte> tensor;
  std::byte slack = plain_byte;  ///< What fills the rest of the pages.
  std::array<Guard, 2> guards;
};

class GuardPages final : public Fences {
 public:
  /// `strays` has room for each tensor, unless it is empty. NaN lies beside the tensor that is `poisoned`.
  GuardPages(bool at_end, std::span<Stray> strays, std::optional<std::size_t> poisoned = std::nullopt)
      : at_end_(at_end), shared_(strays), poisoned_(poisoned), outer_(std::exchange(active, this)) {
    struct sigaction action{};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &former_);
  }
  GuardPages(const GuardPages&) = delete;
  GuardPages& operator=(const GuardPages&) = delete;
  ~GuardPages() override {
    sigaction(SIGSEGV, &former_, nullptr);
    active = outer_;
  }

  /// In a child process, whose crashes are not for its parent's handlers.
  static void forget() { active = nullptr; }

  std::byte* place(const std::string& name, const TensorCopy& tensor) override {
    const std::size_t page = sysconf(_SC_PAGESIZE);
    const std::size_t bytes = tensor.bytes();
    const std::size_t inside = (bytes + page - 1) / page * page;
    Lent& lent = lent_.emplace_back();
    lent.name = name;
    lent.shape = tensor.axes;
    lent.element_bytes = tensor.type.bits / 8;
    lent.mapping = map(inside + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE);
    lent.pages = {lent.mapping.get() + guard_bytes, inside};
    lent.tensor = at_end_ ? lent.pages.last(bytes) : lent.pages.first(bytes);
    lent.guards[0].start = lent.mapping.get();
    lent.guards[1].start = lent.pages.data() + inside;
    if (mprotect(lent.pages.data(), inside, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    if (poisoned_ == strays.size()) lent.slack = nan_byte;
    std::ranges::fill(lent.pages, lent.slack);
    strays.emplace_back();
    return lent.tensor.data();
  }

  void blame(const char* callback) override {
    for (std::size_t i = 0; i < lent_.size(); ++i) {
      const Lent& lent = lent_[i];
      const auto note = [&](const std::byte* at, bool written) {
        if (strays[i].callback == nullptr || (written && !strays[i].written))
          strays[i] = {callback, written, at - lent.tensor.data()};
      };
      const auto slack = at_end_ ? lent.pages.first(lent.pages.size() - lent.tensor.size())
                                 : lent.pages.subspan(lent.tensor.size());
      const auto changed = std::ranges::find_if(slack, [&](std::byte one) { return one != lent.slack; });
      if (changed != slack.end()) note(&*changed, true);
      for (const Guard& guard : lent.guards) {
        if (guard.touched != nullptr) note(guard.touched, guard.written);
      }
      if (i < shared_.size()) shared_[i] = strays[i];
    }
  }

  Finding describe(std::size_t index, const Stray& stray) const {
    const Lent& lent = lent_[index];
    const std::ptrdiff_t position =
        (stray.offset - (stray.offset < 0 ? lent.element_bytes - 1 : 0)) / lent.element_bytes;
    return {.tensor = lent.name,
            .kind = stray.written ? "out_of_bounds" : "out_of_bounds_read",
            .message = phrase("{} {} outside the {} elements of {}: {} (position {})", stray.callback,
                              stray.written ? "writes" : "reads", element_count(lent.shape), lent.name,
                              position < 0 ? "before the start" : "past the end", position),
            .hint = bounds_hint,
            .stage = stray.callback,
            .shape = lent.shape};
  }

  Finding describe_dependence(std::size_t index, const char* callback) const {
    const Lent& lent = lent_[index];
    return {.tensor = lent.name,
            .kind = "out_of_bounds_read",
            .message = phrase("{} reads past the {} elements of {}: NaN there reaches its results", callback,
                              element_count(lent.shape), lent.name),
            .hint = bounds_hint,
            .stage = callback,
            .shape = lent.shape};
  }

  std::vector<Stray> strays;  ///< For each tensor.

 private:
  static void on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
    auto* const at = static_cast<std::byte*>(info->si_addr);
    for (Lent& lent : active->lent_) {
      for (Guard& guard : lent.guards) {
        if (at < guard.start || at >= guard.start + guard_bytes) continue;
        // Two threads may both trip over a closed guard, so only the same thread coming back means a write.
        thread_local const Guard* opened = nullptr;
        thread_local const std::byte* opened_at = nullptr;
        const bool again = opened == &guard && opened_at == at && guard.touched != nullptr;
        if (again || guard.touched == nullptr) guard.touched = at;
        if (again) guard.written = true;
        opened = &guard;
        opened_at = at;
        mprotect(guard.start, guard_bytes, guard.written ? PROT_READ | PROT_WRITE : PROT_READ);
        return;
      }
    }
    // The plugin's own crash, which happens again under the former handler.
    const GuardPages* first = active;
    while (first->outer_ != nullptr) first = first->outer_;
    sigaction(SIGSEGV, &first->former_, nullptr);
  }

  static inline GuardPages* active = nullptr;
  bool at_end_;
  std::span<Stray> shared_;
  std::optional<std::size_t> poisoned_;
  GuardPages* outer_;
  struct sigaction former_{};
  std::deque<Lent> lent_;
};

/// A child has none of its parent's threads, and must not share a driver's queues. A worker has two of its
/// own.
bool may_fork() {
  std::error_code unknown;
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task", unknown)) <= 2 &&
         !unknown;
}

/// A tensor that ends at a page's end is not aligned as DLPack promises, so a correct plugin may crash on it.
/// Returns whether the run came to its end.
bool run_in_child(const FencedRun& run, std::span<Stray> strays, Clock::duration patience) {
  const pid_t child = may_fork() ? fork() : -1;
  if (child < 0) return false;
  if (child == 0) {
    close(STDERR_FILENO);
    GuardPages::forget();
    std::signal(SIGSEGV, [](int) { _exit(1); });
    try {
      GuardPages pages(true, strays);
      run(pages);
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

}  // namespace

std::vector<Finding> audit_fences(const FencedRun& run) {
  const auto start = Clock::now();
  GuardPages pages(false, {});
  const Nans usual = run(pages);
  const std::size_t count = pages.strays.size();
  const auto memory = map((count + 1) * sizeof(Stray), PROT_READ | PROT_WRITE, MAP_SHARED);
  const std::span at_end(reinterpret_cast<Stray*>(memory.get()), count);
  const bool finished = run_in_child(run, at_end, std::chrono::seconds(10) + 20 * (Clock::now() - start));

  std::vector<Finding> findings;
  for (std::size_t i = 0; i < count; ++i) {
    const Stray& first = pages.strays[i];
    const Stray& stray =
        first.callback != nullptr && (first.written || !at_end[i].written) ? first : at_end[i];
    if (stray.callback != nullptr) {
      findings.push_back(pages.describe(i, stray));
    } else if (!finished) {
      GuardPages poisoned(false, {}, i);
      const Nans now = run(poisoned);
      if (now.forward > usual.forward || now.backward > usual.backward)
        findings.push_back(
            pages.describe_dependence(i, now.forward > usual.forward ? "forward" : "backward"));
    }
  }
  if (!finished) {
    findings.push_back({.severity = Severity::note,
                        .kind = "unsearched",
                        .message = "a read just past the end of a tensor shows only if it reaches a result, "
                                   "because the plugin keeps threads or needs aligned tensors",
                        .hint = "--sanitize finds the others too"});
  }
  return findings;
}

}  // namespace gradgate::c
