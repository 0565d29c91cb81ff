#include "harness/search/search.h"

#include <algorithm>
#include <array>
#include <utility>

#include "harness/subject/listener.h"

namespace gradgate {
namespace {

/// A screen that suspects wrongly so often is too noisy for this layer.
constexpr int most_false_leads = 3;
/// Each crash costs a new process, so one is shrunk only so far.
constexpr std::size_t most_losses = 6;

thread_local Activity activity;
thread_local bool in_doubt = false;

void announce(Activity now) {
  activity = std::move(now);
  activity.guessed = activity.guessed || in_doubt;
  Listener<Activity>::announce(activity);
}

}  // namespace

const Activity& present_activity() { return activity; }

void leave_point() {
  in_doubt = false;
  activity = {};
}

void doubt_what_follows() {
  in_doubt = true;
  announce(activity);
}

std::string Choice::value(std::int64_t rank) const {
  return values.empty() ? std::to_string(rank) : values.at(rank);
}

std::int64_t Choice::rank(const std::string& value) const {
  return values.empty() ? std::stoll(value) : std::ranges::find(values, value) - values.begin();
}

std::string_view to_string(Stop stop) {
  constexpr std::array names{"complete", "budget", "failure", "noise"};
  return names.at(static_cast<std::size_t>(stop));
}

Search::Search(Steps steps, Parameters base, std::vector<LostPoint> lost, std::int64_t most_points)
    : steps_(std::move(steps)), base_(std::move(base)), lost_(std::move(lost)), points_left_(most_points) {}

Parameters Search::whole(Parameters point) const {
  point.insert(base_.begin(), base_.end());
  return point;
}

template <class Step>
auto Search::at(const Parameters& point, const Step& step) const {
  Activity outer = activity;
  Activity inner = steps_.describe(point);
  inner.point = whole(point);
  if (!outer.text.empty()) inner.text = outer.text + ", " + inner.text;
  announce(std::move(inner));
  auto result = step(point);
  announce(std::move(outer));
  return result;
}

const LostPoint* Search::loss_at(const Parameters& point) const {
  const Parameters wanted = whole(point);
  const auto found = std::find_if(lost_.rbegin(), lost_.rend(),
                                  [&](const LostPoint& lost) { return lost.at.point == wanted; });
  // A crash that was only in doubt because of an earlier guess is tried again without that guess.
  if (found == lost_.rend() || (found->at.guessed && !steps_.describe(point).guessed)) return nullptr;
  return &*found;
}

Seen Search::visit(const Parameters& point) {
  if (!visited_.contains(point)) {
    --points_left_;
    visited_[point] = loss_at(point) != nullptr ? Sighting{Seen::lost} : at(point, steps_.screen);
  }
  return visited_.at(point).seen;
}

bool Search::fails_alike(const Parameters& point, const Sighting& like) {
  if (like.seen == Seen::lost && lost_.size() >= most_losses) return loss_at(point) != nullptr;
  return visit(point) == like.seen && visited_.at(point).failure == like.failure;
}

Parameters Search::shrink(Parameters point, const std::vector<Choice>& choices) {
  const Sighting like = visited_.at(point);
  for (Parameters before; before != point;) {
    before = point;
    for (const Choice& choice : choices) {
      std::int64_t failing = choice.rank(point.at(choice.name));
      std::optional<std::int64_t> passing;
      const auto try_rank = [&](std::int64_t rank) {
        point[choice.name] = choice.value(rank);
        fails_alike(point, like) ? void(failing = rank) : void(passing = rank);
      };
      for (const std::int64_t rank : choice.landmarks) {
        if (rank < failing) try_rank(rank);
      }
      while (passing && failing - *passing > 1) try_rank((*passing + failing) / 2);
      point[choice.name] = choice.value(failing);
    }
  }
  return point;
}

Seen Search::explore(const Parameters& point, const std::vector<Choice>& choices) {
  if (points_left_ <= 0 && !has_stopped() && !visited_.contains(point)) stop_ = Stop::budget;
  if (has_stopped()) return Seen::refused;
  const Seen seen = visit(point);
  if (seen == Seen::lost && !loss_at(point)->at.guessed) {
    failure_ = shrink(point, choices);
  } else if (seen == Seen::suspect) {
    const Parameters smallest = shrink(point, choices);
    for (const Parameters& suspect : {smallest, point}) {
      if (failure_ || visited_.at(suspect).seen != Seen::suspect) continue;
      if (at(suspect, steps_.confirm)) {
        failure_ = suspect;
      } else {
        visited_.at(suspect).seen = Seen::refused;
        if (++false_leads_ >= most_false_leads) stop_ = Stop::noise;
      }
    }
  }
  if (failure_) stop_ = Stop::failure;
  return visited_.at(point).seen;
}

}  // namespace gradgate
