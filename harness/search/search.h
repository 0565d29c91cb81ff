// The one loop over sizes, values and parameters: screen each point, shrink a suspect, and confirm it once.
//
// A generator proposes points by calling `explore`, and may look at what earlier ones showed. Nothing here
// reads a clock. To search something new, write a generator and a screen for it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/search/point.h"

namespace gradgate {

/// The values of one choice in order, from simple to complex. A value's place in that order is its rank.
struct Choice {
  std::string name;
  std::vector<std::string> values;  ///< Empty for a length, which is its own rank.
  /// Shrinking tries these ranks from the lowest up, and bisects below the first that fails.
  std::vector<std::int64_t> landmarks;

  std::string value(std::int64_t rank) const;
  std::int64_t rank(const std::string& value) const;
};

enum class Seen { agreed, refused, suspect, lost };

struct Sighting {
  Seen seen = Seen::agreed;
  std::string failure;  ///< What is wrong with a suspect, in a form that must stay the same while it shrinks.
};

/// Why a search ended.
enum class Stop { complete, budget, failure, noise };
std::string_view to_string(Stop stop);

class Search {
 public:
  struct Steps {
    std::function<Activity(const Parameters&)> describe;  ///< Its `point` is filled in by the search.
    std::function<Sighting(const Parameters&)> screen;
    std::function<bool(const Parameters&)> confirm;  ///< Whether a suspect really fails. Only for `explore`.
  };

  /// `base` is part of every point that is announced: the parameters that the case was built with.
  Search(Steps steps, Parameters base, std::vector<LostPoint> lost, std::int64_t most_points);

  /// Screens a point, unless it has been seen. One at which an earlier process was lost is not run again.
  Seen visit(const Parameters& point);
  /// Visits a point, and shrinks and confirms a suspect. Does nothing once the search has stopped.
  Seen explore(const Parameters& point, const std::vector<Choice>& choices = {});
  /// Lowers one choice at a time, for as long as the point fails in the same way.
  Parameters shrink(Parameters point, const std::vector<Choice>& choices);

  bool has_stopped() const { return stop_ != Stop::complete; }
  Stop stop() const { return stop_; }
  /// The smallest point that was confirmed, or at which a process crashed.
  const std::optional<Parameters>& failure() const { return failure_; }
  /// Null unless an earlier process was lost there.
  const LostPoint* loss_at(const Parameters& point) const;
  const std::map<Parameters, Sighting>& visited() const { return visited_; }

 private:
  template <class Step>
  auto at(const Parameters& point, const Step& step) const;
  bool fails_alike(const Parameters& point, const Sighting& like);
  Parameters whole(Parameters point) const;

  Steps steps_;
  Parameters base_;
  std::vector<LostPoint> lost_;
  std::int64_t points_left_;
  std::map<Parameters, Sighting> visited_;
  std::optional<Parameters> failure_;
  Stop stop_ = Stop::complete;
  int false_leads_ = 0;
};

/// Where this thread is. After an exception it is still the point that threw, until `leave_point`.
const Activity& present_activity();
void leave_point();
/// Says that memory may have been damaged by a guess, so that a later crash is taken for a guess too.
void doubt_what_follows();

}  // namespace gradgate
