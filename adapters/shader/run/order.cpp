#include "adapters/shader/run/order.h"

#include <algorithm>

namespace gradgate::shader {

using Kind = Site::Kind;

Order::Order(std::span<const Event> events, std::span<const Site> sites) : events_(events), sites_(sites) {
  const bool fenced = std::ranges::count(sites, Kind::acquired, &Site::kind) > 0;
  for (std::uint32_t at = 0; at < events.size(); ++at) {
    const Event& event = events[at];
    const Site& site = sites[event.site & ~stray_site];
    if (site.kind == Kind::arrive || site.kind == Kind::leave) {
      const auto side = site.kind == Kind::arrive ? &Signals::sent : &Signals::received;
      Invocation& invocation = invocations_[author(event)];
      invocation.subgroup = event.value;
      (invocation.meetings.*side).push_back(at);
      if (site.orders_writes) (invocation.barriers.*side).push_back(at);
    } else if (fenced && (site.kind == Kind::atomic || site.kind == Kind::acquired)) {
      const auto side = site.kind == Kind::atomic ? &Signals::sent : &Signals::received;
      (invocations_[author(event)].atomics.*side).push_back(at);
      if (site.space != Site::Space::shared) (groups_[event.group].*side).push_back(at);
    }
  }
}

bool Order::Signals::reach(std::uint32_t earlier, const Signals& other, std::uint32_t later) const {
  const auto first = std::ranges::lower_bound(sent, earlier);
  if (first == sent.end()) return false;
  const auto answer = std::ranges::upper_bound(other.received, *first);
  return answer != other.received.end() && *answer < later;
}

bool Order::holds(std::uint32_t earlier, std::uint32_t later) const {
  const Event& a = events_[earlier];
  const Event& b = events_[later];
  if (a.group != b.group) {
    // One invocation commonly signals for its whole work group.
    const auto from = groups_.find(a.group);
    const auto to = groups_.find(b.group);
    return from != groups_.end() && to != groups_.end() && from->second.reach(earlier, to->second, later);
  }
  if (a.invocation == b.invocation || a.epoch != b.epoch) return true;
  const auto from = invocations_.find(author(a));
  const auto to = invocations_.find(author(b));
  if (from == invocations_.end() || to == invocations_.end()) return false;
  const auto by = [&](Signals Invocation::* means) {
    return (from->second.*means).reach(earlier, to->second.*means, later);
  };
  if (by(&Invocation::atomics)) return true;
  return from->second.subgroup == to->second.subgroup &&
         by(sites_[a.site].kind == Kind::read ? &Invocation::meetings : &Invocation::barriers);
}

}  // namespace gradgate::shader
