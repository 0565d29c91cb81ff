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

// One invocation commonly signals for its whole work group, after a barrier.
std::optional<std::uint32_t> Order::published(std::uint32_t access) const {
  const Event& event = events_[access];
  const auto group = groups_.find(event.group);
  if (group == groups_.end()) return std::nullopt;
  const std::vector<std::uint32_t>& sent = group->second.sent;
  auto first = std::ranges::partition_point(sent, [&](auto at) { return events_[at].epoch <= event.epoch; });
  if (const auto own = invocations_.find(author(event)); own != invocations_.end()) {
    for (const Signals* signals : {&own->second.atomics, &own->second.barriers}) {
      const auto next = std::ranges::lower_bound(signals->sent, access);
      if (next != signals->sent.end()) first = std::min(first, std::ranges::lower_bound(sent, *next));
    }
  }
  return first == sent.end() ? std::nullopt : std::optional(*first);
}

std::optional<std::uint32_t> Order::informed(std::uint32_t access) const {
  const Event& event = events_[access];
  const auto group = groups_.find(event.group);
  if (group == groups_.end()) return std::nullopt;
  const std::vector<std::uint32_t>& received = group->second.received;
  auto end = std::ranges::partition_point(received, [&](auto at) { return events_[at].epoch < event.epoch; });
  if (const auto own = invocations_.find(author(event)); own != invocations_.end()) {
    for (const Signals* signals : {&own->second.atomics, &own->second.meetings}) {
      const auto next = std::ranges::lower_bound(signals->received, access);
      if (next != signals->received.begin())
        end = std::max(end, std::ranges::upper_bound(received, *std::prev(next)));
    }
  }
  return end == received.begin() ? std::nullopt : std::optional(*std::prev(end));
}

bool Order::holds(std::uint32_t one, std::uint32_t other) const {
  return precedes(one, other) || precedes(other, one);
}

bool Order::precedes(std::uint32_t earlier, std::uint32_t later) const {
  const Event& a = events_[earlier];
  const Event& b = events_[later];
  if (a.group != b.group) {
    const auto sent = published(earlier);
    return sent && sent < informed(later);
  }
  if (a.invocation == b.invocation) return earlier < later;
  if (a.epoch != b.epoch) return a.epoch < b.epoch;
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
