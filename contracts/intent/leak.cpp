#include "contracts/intent/leak.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "contracts/intent/changes.h"
#include "harness/base/phrase.h"
#include "harness/subject/magnitude.h"

namespace gradgate::intent {
namespace {

/// One draw may drop the very path that leaks.
constexpr int seeds_if_random = 3;
constexpr std::size_t most_groups_alone = 8;
constexpr std::int64_t most_parts_in_picture = 32;

std::int64_t not_finite_in(const Observation& observation, bool outputs_only) {
  std::int64_t count = 0;
  for (const Reading& reading : observation) {
    if (!outputs_only || reading.quantity == Quantity::output)
      count += reading.values->summarise().not_finite.count;
  }
  return count;
}

/// Such as "input0 [0, 3, :]", for the smallest box along the named axes that holds these elements.
std::string box(const std::string& name, const AxisNames& axes, const Shape& first, const Shape& last) {
  const bool unnamed = std::ranges::all_of(axes, &std::string::empty);
  std::string text;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    text += axis == 0 ? " [" : ", ";
    text += axes[axis].empty() && !unnamed ? ":"
            : first[axis] == last[axis]    ? phrase("{}", first[axis])
                                           : phrase("{}:{}", first[axis], last[axis] + 1);
  }
  return name + text + (axes.empty() ? "" : "]");
}

std::pair<Shape, Shape> corners(const Change& change, const Shape& shape) {
  Shape first = unravel(change.places.front(), shape);
  Shape last = first;
  for (const std::int64_t place : change.places) {
    const Shape index = unravel(place, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      first[axis] = std::min(first[axis], index[axis]);
      last[axis] = std::max(last[axis], index[axis]);
    }
  }
  return {first, last};
}

/// Two runs of one kernel on nearly the same inputs round far more alike than two algorithms do, and mostly
/// to the bit. So they get half the usual margin.
RoundingSamples tightened(RoundingSamples rounding, const Observation& expected) {
  return [rounding = std::move(rounding), &expected] {
    std::vector<Observation> samples = rounding();
    for (Observation& sample : samples) {
      for (std::size_t i = 0; i < std::min(sample.size(), expected.size()); ++i) {
        if (sample[i].name != expected[i].name || sample[i].shape != expected[i].shape) continue;
        Values values = values_of(*expected[i].values->scaled(0.5));
        add_scaled(values, 0.5, values_of(*sample[i].values));
        sample[i].values = hold(values);
      }
    }
    return samples;
  };
}

/// The search under one seed.
class Search {
 public:
  Search(Bench& bench, const Promise& promise, const Pass& pass, Outcome& outcome)
      : bench_(bench),
        promise_(promise),
        pass_(pass),
        outcome_(outcome),
        upstream_(promise.guards_all && bench.judges_gradients ? bench.upstream() : std::vector<Values>()),
        before_(bench.look(pass, upstream_)),
        rounding_(tightened(bench.rounding(pass, upstream_), before_)) {}

  /// Returns false if the layer refused every change behind the wall.
  bool test(const Wall& wall, Key key) {
    guard(wall);
    if (std::ranges::none_of(guarded_, any)) return true;
    const bool accepted = attempt(wall, Manner::drawn, key) || attempt(wall, Manner::shrunk, key);
    if (!outcome_.failed()) attempt(wall, Manner::enlarged, key.fork("enlarged"));
    return accepted;
  }

 private:
  void guard(const Wall& wall) {
    guarded_.clear();
    for (const Reading& reading : before_) {
      Flags flags = bench_.real(reading);
      if (!promise_.guards_all) {
        const Flags behind = promise_.frame.within(wall.guarded, bench_.axes_of(reading), reading.shape);
        for (std::size_t i = 0; i < flags.size(); ++i) flags[i] = flags[i] && behind[i];
      }
      guarded_.push_back(std::move(flags));
    }
  }

  /// Changes all inputs at once or, if the layer refuses that, each alone.
  bool attempt(const Wall& wall, Manner manner, Key key) {
    manner_ = manner;
    const Changes changes = changes_at(bench_, promise_.frame, wall.changed, manner, key);
    if (changes.empty()) return manner == Manner::drawn;
    if (judge(wall, changes)) return true;
    bool accepted = false;
    for (std::size_t i = 0; changes.size() > 1 && i < changes.size() && !outcome_.failed(); ++i)
      accepted = judge(wall, {changes[i]}) || accepted;
    return accepted;
  }

  bool judge(const Wall& wall, const Changes& changes) {
    const std::optional<Observation> after = look(changes);
    if (!after) return false;
    const Comparison comparison = bench_.expect(outcome_, before_, guarded_part(*after), rounding_);
    if (!comparison.same()) outcome_.findings.push_back(explain(wall, changes, comparison));
    return true;
  }

  /// Nothing if the new values are outside the layer's domain.
  std::optional<Observation> look(const Changes& changes) {
    Observation after;
    if (!with_changes(bench_.rig, changes, [&] { after = bench_.look(pass_, upstream_); }))
      return std::nullopt;
    // Large values may overflow a gradient too.
    const bool outputs_only = manner_ != Manner::enlarged;
    if (not_finite_in(after, outputs_only) > not_finite_in(before_, outputs_only)) return std::nullopt;
    return after;
  }

  /// With what may move put back.
  Observation guarded_part(Observation after) const {
    for (std::size_t i = 0; !promise_.guards_all && i < after.size(); ++i) {
      Values values = values_of(*after[i].values);
      const Values old = values_of(*before_[i].values);
      for (std::size_t j = 0; j < values.size(); ++j) {
        if (!guarded_[i][j]) values[j] = old[j];
      }
      after[i].values = hold(values);
    }
    return after;
  }

  /// Keeps these changes, and what they move, if they leak too.
  bool narrow_to(const Changes& fewer, Changes& changes, Difference& difference) {
    const std::optional<Observation> after = look(fewer);
    if (!after) return false;
    const Comparison comparison = compare(before_, guarded_part(*after), rounding_);
    if (comparison.same()) return false;
    changes = fewer;
    difference = comparison.differences.front();
    return true;
  }

  /// Halves the first change along an axis for as long as one half leaks.
  void bisect(std::size_t axis, Changes& changes, Difference& difference) {
    const Shape& shape = bench_.rig.slots()[changes.front().slot].shape;
    for (;;) {
      const Change whole = changes.front();
      const auto [first, last] = corners(whole, shape);
      if (first[axis] == last[axis]) return;
      std::array halves{Change{whole.slot}, Change{whole.slot}};
      for (std::size_t i = 0; i < whole.places.size(); ++i) {
        Change& half = halves.at(2 * unravel(whole.places[i], shape)[axis] > first[axis] + last[axis]);
        half.places.push_back(whole.places[i]);
        half.values.push_back(whole.values[i]);
      }
      if (!narrow_to({halves[0]}, changes, difference) && !narrow_to({halves[1]}, changes, difference))
        return;
    }
  }

  Finding explain(const Wall& wall, Changes changes, const Comparison& comparison) {
    Difference difference = comparison.differences.front();
    for (const Change& one : changes.size() > 1 ? changes : Changes()) {
      if (narrow_to({one}, changes, difference)) break;
    }
    const Slot& input = bench_.rig.slots()[changes.front().slot];
    const AxisNames& input_axes = bench_.axes.inputs.at(input.name);
    for (std::size_t axis = 0; changes.size() == 1 && axis < input_axes.size(); ++axis) {
      if (!input_axes[axis].empty()) bisect(axis, changes, difference);
    }
    std::vector<std::string> sources;
    for (const Change& change : changes) {
      const Slot& slot = bench_.rig.slots()[change.slot];
      const auto [first, last] = corners(change, slot.shape);
      sources.push_back(box(slot.name, bench_.axes.inputs.at(slot.name), first, last));
    }
    const Reading moved{.quantity = difference.quantity, .name = difference.name, .shape = difference.shape};
    const std::string target =
        difference.index ? box(moved.label(), bench_.axes_of(moved), *difference.index, *difference.index)
                         : moved.label();
    Finding finding = about(difference, kinds::leak, "", promise_.hint);
    finding.message = phrase("{} moves with {}, {}", target, listing(sources), promise_.breach);
    if (difference.relative) finding.message += phrase(", by {} of its size", percent(*difference.relative));
    finding.stage = first_stage(wall, changes, comparison.tolerance);
    const Indices positions =
        promise_.frame.positions(promise_.frame.embeddings(input_axes).front(), input.shape);
    finding.influence = picture(moved, positions[changes.front().places.front()], comparison.tolerance);
    return finding;
  }

  /// The axes of a stage's result have no names, so an element counts only if it is guarded however they lie.
  std::string first_stage(const Wall& wall, const Changes& changes, double tolerance) {
    std::vector<Output> before;
    std::vector<Output> after;
    const auto record = [&](std::vector<Output>& into) {
      into = bench_.rig.subject().intermediates(pass_);
      // The rig did not see that forward, which may have changed buffers.
      for (std::size_t i = 0; i < bench_.rig.slots().size(); ++i) {
        if (!bench_.rig.holds_point(i)) bench_.rig.assign(i, bench_.rig.point(i));
      }
    };
    if (!with_changes(bench_.rig, {}, [&] { record(before); })) return "";
    with_changes(bench_.rig, changes, [&] { record(after); });
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      const std::vector<Embedding> guesses = promise_.frame.guesses(before[i].shape);
      if (guesses.empty() || before[i].name != after[i].name || before[i].shape != after[i].shape) continue;
      const Flags guarded = promise_.frame.within(wall.guarded, guesses, before[i].shape);
      for (std::size_t j = 0; j < guarded.size(); ++j) {
        if (!guarded[j]) after[i].values[j] = before[i].values[j];
      }
      const Held expected = hold(before[i].values);
      if (expected->compare(*hold(after[i].values), expected->summarise().level, tolerance).beyond > 0)
        return before[i].name;
    }
    return "";
  }

  /// Of the positions around `source`. Nothing if what moved lacks an axis of the frame.
  std::optional<Influence> picture(const Reading& moved, std::int64_t source, double tolerance) {
    const Frame& frame = promise_.frame;
    const auto expected = std::ranges::find_if(before_, [&](const Reading& reading) {
      return reading.quantity == Quantity::output && reading.name == moved.name;
    });
    const Embedding embedding = frame.embeddings(bench_.axes_of(moved)).front();
    if (expected == before_.end() || std::ranges::count(embedding, std::optional<std::size_t>()) > 0)
      return std::nullopt;
    const std::int64_t parts = std::min(frame.size(), most_parts_in_picture);
    const std::int64_t first = std::clamp<std::int64_t>(source - parts / 2, 0, frame.size() - parts);
    Influence influence{frame.label() + (first > 0 ? phrase(", from {}", first) : ""), parts,
                        Values(parts * parts)};
    const Indices positions = frame.positions(embedding, moved.shape);
    const Values old = values_of(*expected->values);
    const double level = expected->values->summarise().level;
    for (std::int64_t column = 0; column < parts; ++column) {
      Flags one(frame.size());
      one[first + column] = true;
      const auto after = look(changes_at(bench_, frame, one, manner_, bench_.rig.trial().key()));
      if (!after) continue;
      const Values now = values_of(*(*after)[expected - before_.begin()].values);
      for (std::size_t i = 0; i < now.size(); ++i) {
        const std::int64_t row = positions[i] - first;
        const double change = std::abs(now[i] - old[i]) / std::max(level, std::abs(old[i]));
        if (row < 0 || row >= parts || !std::isfinite(change) || change <= tolerance) continue;
        double& cell = influence.change[row * parts + column];
        if (cell == 0 && promise_.forbids(positions[i], first + column))
          influence.leaks.push_back(row * parts + column);
        cell = std::max(cell, change);
      }
    }
    std::ranges::sort(influence.leaks);
    return influence;
  }

  Bench& bench_;
  const Promise& promise_;
  Pass pass_;
  Outcome& outcome_;
  std::vector<Values> upstream_;
  Observation before_;
  RoundingSamples rounding_;
  std::vector<Flags> guarded_;  ///< For each reading.
  Manner manner_ = Manner::drawn;
};

}  // namespace

std::vector<Wall> walls_between(const Values& groups) {
  const std::set<double> distinct(groups.begin(), groups.end());
  const Values sorted(distinct.begin(), distinct.end());
  std::vector<Wall> walls;
  const auto add = [&](const std::function<bool(std::size_t)>& is_changed) {
    Flags changed;
    for (const double group : groups)
      changed.push_back(is_changed(std::ranges::lower_bound(sorted, group) - sorted.begin()));
    walls.push_back({changed, inverse(changed)});
  };
  if (sorted.size() <= most_groups_alone) {
    for (std::size_t alone = 0; sorted.size() > 1 && alone < sorted.size(); ++alone)
      add([&](std::size_t rank) { return rank == alone; });
    return walls;
  }
  // Any two differ in some bit.
  for (std::size_t bit = 1; bit < sorted.size(); bit *= 2) {
    add([&](std::size_t rank) { return (rank & bit) != 0; });
    add([&](std::size_t rank) { return (rank & bit) == 0; });
  }
  return walls;
}

Outcome seek_leak(Bench& bench, const Promise& promise) {
  Outcome outcome;
  std::size_t refused = 0;
  const int seeds = bench.is_random(seeds_if_random) ? seeds_if_random : 1;
  for (int which = 0; which < seeds; ++which) {
    Search search(bench, promise, bench.reseeded(which), outcome);
    for (std::size_t i = 0; i < promise.walls.size(); ++i) {
      refused += !search.test(promise.walls[i], bench.rig.trial().key().fork("leak").fork(which).fork(i));
      if (outcome.failed()) return outcome;
    }
  }
  if (!outcome.verified) {
    outcome.vacuous = refused > 0 ? "the layer refuses other values for its inputs"
                                  : phrase(
                                        "no input can be changed in one part of {} while an output is "
                                        "watched in another",
                                        promise.frame.label());
  } else if (refused > 0) {
    outcome.findings.push_back(
        {.severity = Severity::warning,
         .kind = kinds::refused,
         .message = phrase("the layer refuses other values in some parts of {}", promise.frame.label())});
  }
  return outcome;
}

}  // namespace gradgate::intent
