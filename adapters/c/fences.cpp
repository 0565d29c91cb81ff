#include "adapters/c/fences.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "harness/base/os/pages.h"
#include "harness/base/phrase.h"
#include "harness/subject/kinds.h"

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
      : at_end_(at_end), shared_(strays), poisoned_(poisoned) {}

  std::byte* place(const std::string& name, const TensorCopy& tensor) override {
    const std::size_t page = page_size();
    const std::size_t bytes = tensor.bytes();
    const std::size_t inside = (bytes + page - 1) / page * page;
    Lent& lent = lent_.emplace_back();
    lent.name = name;
    lent.shape = tensor.axes;
    lent.element_bytes = tensor.type.bits / 8;
    lent.mapping = map_pages(inside + 2 * guard_bytes, Access::none);
    lent.pages = {lent.mapping.get() + guard_bytes, inside};
    lent.tensor = at_end_ ? lent.pages.last(bytes) : lent.pages.first(bytes);
    lent.guards[0].start = lent.mapping.get();
    lent.guards[1].start = lent.pages.data() + inside;
    if (!protect(lent.pages, Access::write)) throw std::bad_alloc();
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
            .kind = stray.written ? kinds::out_of_bounds : kinds::out_of_bounds_read,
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
            .kind = kinds::out_of_bounds_read,
            .message = phrase("{} reads past the {} elements of {}: NaN there reaches its results", callback,
                              element_count(lent.shape), lent.name),
            .hint = bounds_hint,
            .stage = callback,
            .shape = lent.shape};
  }

  std::vector<Stray> strays;  ///< For each tensor.

 private:
  bool open_guard(std::byte* at) {
    for (Lent& lent : lent_) {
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
        return protect({guard.start, guard_bytes}, guard.written ? Access::write : Access::read);
      }
    }
    return false;  // The plugin's own crash.
  }

  bool at_end_;
  std::span<Stray> shared_;
  std::optional<std::size_t> poisoned_;
  std::deque<Lent> lent_;
  FaultCatcher catcher_{[this](std::byte* at) { return open_guard(at); }};
};

}  // namespace

std::vector<Finding> audit_fences(const FencedRun& run) {
  const auto start = Clock::now();
  GuardPages pages(false, {});
  const Nans usual = run(pages);
  const std::size_t count = pages.strays.size();
  const auto memory = map_pages((count + 1) * sizeof(Stray), Access::write, /*shared=*/true);
  const std::span at_end(reinterpret_cast<Stray*>(memory.get()), count);
  // A tensor that ends at a page's end is not aligned as DLPack promises, so a correct plugin may crash on
  // it.
  const auto against_the_end = [&] {
    GuardPages unaligned(true, at_end);
    run(unaligned);
  };
  const bool finished = run_in_child(against_the_end, std::chrono::seconds(10) + 20 * (Clock::now() - start));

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
      if (now.update > usual.update) findings.push_back(pages.describe_dependence(i, "update"));
      if (now.forward > usual.forward || now.backward > usual.backward)
        findings.push_back(
            pages.describe_dependence(i, now.forward > usual.forward ? "forward" : "backward"));
    }
  }
  if (!finished) {
    findings.push_back({.kind = kinds::unsearched,
                        .message = "a read just past the end of a tensor shows only if it reaches a result, "
                                   "because the plugin keeps threads or needs aligned tensors",
                        .hint = "--sanitize finds the others too"});
  }
  return findings;
}

}  // namespace gradgate::c
