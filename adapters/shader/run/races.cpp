#include "adapters/shader/run/races.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "adapters/shader/run/order.h"

namespace gradgate::shader {
namespace {

using Kind = Site::Kind;

constexpr std::size_t most_touches = 1 << 24;
/// Accesses that have been compared once are dropped but for this many, which keeps the search linear.
constexpr std::size_t remembered = 16;

/// One access to one cell: the narrowest number through which the shader sees that memory.
struct Touch {
  std::uint32_t memory;
  std::uint32_t owner;  ///< 0 for a tensor; for shared memory, one more than the work group.
  std::uint32_t offset;
  std::uint32_t event;
  std::uint32_t value;

  auto cell() const { return std::tie(memory, owner, offset); }
  Place place() const { return {owner != 0, memory, offset}; }
};

class Searcher {
 public:
  explicit Searcher(const RaceSearch& request) : request_(request), order_(request.events, request.sites) {}

  bool run() {
    const bool complete = gather();
    // The barriers that a work group has passed tell the time in its shared memory, where the log may not.
    std::ranges::stable_sort(touches_, {}, [&](const Touch& touch) {
      return std::tuple(touch.memory, touch.owner, touch.offset, touch.owner == 0 ? 0 : event(touch).epoch);
    });
    for_each_cell([&](std::span<const Touch> cell) { find_peeks(cell); });
    for_each_cell([&](std::span<const Touch> cell) { examine(cell); });
    return complete;
  }

 private:
  const Event& event(const Touch& touch) const { return request_.events[touch.event]; }
  Kind kind(const Touch& touch) const { return request_.sites[event(touch).site].kind; }

  void for_each_access(const auto& visit) const {
    for (std::uint32_t at = 0; at < request_.events.size() && touches_.size() < most_touches; ++at) {
      const Event& one = request_.events[at];
      if ((one.site & stray_site) != 0) continue;
      const Site& site = request_.sites[one.site];
      for (const Site::Span& span : site.spans) {
        if (const auto place = request_.locate(site, one.offset + span.offset)) visit(at, *place, span.bytes);
      }
    }
  }

  bool gather() {
    std::map<std::pair<bool, std::uint32_t>, std::uint32_t> cell_bytes;
    for_each_access([&](std::uint32_t, const Place& place, std::uint32_t bytes) {
      std::uint32_t& narrowest = cell_bytes.try_emplace({place.shared, place.memory}, 4).first->second;
      narrowest = std::clamp(bytes, 1U, narrowest);
    });
    for_each_access([&](std::uint32_t at, const Place& place, std::uint32_t bytes) {
      const Event& one = request_.events[at];
      const std::uint32_t cell = cell_bytes.at({place.shared, place.memory});
      for (std::uint32_t part = 0; part < bytes; part += cell) {
        const std::uint32_t value =
            bytes == 4 && cell < 4 ? (one.value >> 8 * part) % (1U << 8 * cell) : one.value;
        touches_.push_back({place.memory, place.shared ? one.group + 1 : 0, place.offset + part, at, value});
      }
    });
    return touches_.size() < most_touches;
  }

  void for_each_cell(const std::function<void(std::span<const Touch>)>& visit) const {
    for (auto first = touches_.begin(); first != touches_.end();) {
      const auto end =
          std::find_if(first, touches_.end(), [&](const Touch& one) { return one.cell() != first->cell(); });
      visit({first, end});
      first = end;
    }
  }

  /// A loop of compare-and-swap starts with a plain read, whose value the atomic then checks.
  void find_peeks(std::span<const Touch> cell) {
    if (std::ranges::none_of(cell, [&](const Touch& touch) { return kind(touch) == Kind::atomic; })) return;
    std::unordered_map<std::uint64_t, const Touch*> latest;
    for (const Touch& touch : cell) {
      const Touch* before = std::exchange(latest[author(event(touch))], &touch);
      if (before != nullptr && kind(*before) == Kind::read && kind(touch) == Kind::atomic &&
          event(*before).epoch == event(touch).epoch) {
        peeks_.insert(event(*before).site);
      }
    }
  }

  struct Seen {
    std::uint32_t event;
    std::optional<std::uint32_t> value;  ///< What its invocation has stored in the cell, by this or earlier.
  };

  void examine(std::span<const Touch> cell) {
    for (auto& list : seen_) list.clear();
    std::map<std::uint64_t, std::uint32_t> stored;
    bool written = cell.front().owner == 0;
    for (const Touch& touch : cell) {
      Kind now = kind(touch);
      if (!written && now != Kind::write) request_.on_unwritten(touch.place(), touch.event);
      written = written || now == Kind::write || now == Kind::atomic;
      if (now == Kind::read && peeks_.contains(event(touch).site)) now = Kind::atomic_read;
      Seen current{touch.event};
      if (now == Kind::write) stored[author(event(touch))] = touch.value;
      if (const auto own = stored.find(author(event(touch))); own != stored.end() && now != Kind::atomic)
        current.value = own->second;
      compare(touch, now, current);
      seen_[static_cast<std::size_t>(now)].push_back(current);
    }
  }

  static bool conflict(Kind one, Kind other) {
    if (one == Kind::write || other == Kind::write) return true;
    return (one == Kind::read && other == Kind::atomic) || (one == Kind::atomic && other == Kind::read);
  }

  void compare(const Touch& touch, Kind now, const Seen& current) {
    for (const Kind before : {Kind::write, Kind::atomic, Kind::read, Kind::atomic_read}) {
      if (!conflict(before, now)) continue;
      std::vector<Seen>& list = seen_[static_cast<std::size_t>(before)];
      const auto racer = std::ranges::find_if(list, [&](const Seen& earlier) {
        // Storing a value that the other has stored too changes nothing for it.
        return !(current.value && current.value == earlier.value) &&
               !order_.holds(earlier.event, current.event);
      });
      const bool races = racer != list.end();
      if (races) request_.on_race(touch.place(), racer->event, current.event);
      if (list.size() > remembered) list.erase(list.begin() + 1, list.end() - (remembered - 1));
      if (races) return;
    }
  }

  const RaceSearch& request_;
  Order order_;
  std::vector<Touch> touches_;
  std::set<std::uint32_t> peeks_;
  std::array<std::vector<Seen>, 4> seen_;  ///< Of the present cell, by kind.
};

}  // namespace

bool search(const RaceSearch& request) { return Searcher(request).run(); }

}  // namespace gradgate::shader
