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

std::pair<Shape, Shape> corners(const InputEdit& change, const Shape& shape) {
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
class LeakSearch {
 public:
  LeakSearch(LabelledRig& layer, const Independence& independence, const Pass& pass, Outcome& outcome)
      : layer_(layer),
        independence_(independence),
        pass_(pass),
        outcome_(outcome),
        upstream_(independence.guards_all && layer.judges_gradients ? layer.upstream()
                                                                    : std::vector<Values>()),
        before_(layer.look(pass, upstream_)),
        rounding_(tightened(layer.rounding(pass, upstream_), before_)) {}

  /// Returns false if the layer refused every change on the changed side.
  bool test(const Partition& partition, Key key) {
    guard(partition);
    if (std::ranges::none_of(guarded_, any)) return true;
    const bool accepted =
        attempt(partition, Perturbation::drawn, key) || attempt(partition, Perturbation::shrunk, key);
    if (!outcome_.failed()) attempt(partition, Perturbation::enlarged, key.fork("enlarged"));
    return accepted;
  }

 private:
  void guard(const Partition& partition) {
    guarded_.clear();
    for (const Reading& reading : before_) {
      Flags flags = layer_.real(reading);
      if (!independence_.guards_all) {
        const Flags behind =
            independence_.frame.within(partition.guarded, layer_.axes_of(reading), reading.shape);
        for (std::size_t i = 0; i < flags.size(); ++i) flags[i] = flags[i] && behind[i];
      }
      guarded_.push_back(std::move(flags));
    }
  }

  /// Changes all inputs at once or, if the layer refuses that, each alone.
  bool attempt(const Partition& partition, Perturbation perturbation, Key key) {
    perturbation_ = perturbation;
    const InputEdits changes = changes_at(layer_, independence_.frame, partition.changed, perturbation, key);
    if (changes.empty()) return perturbation == Perturbation::drawn;
    if (judge(partition, changes)) return true;
    bool accepted = false;
    for (std::size_t i = 0; changes.size() > 1 && i < changes.size() && !outcome_.failed(); ++i)
      accepted = judge(partition, {changes[i]}) || accepted;
    return accepted;
  }

  bool judge(const Partition& partition, const InputEdits& changes) {
    const std::optional<Observation> after = look(changes);
    if (!after) return false;
    const Comparison comparison = layer_.expect(outcome_, before_, guarded_part(*after), rounding_);
    if (!comparison.same()) outcome_.findings.push_back(explain(partition, changes, comparison));
    return true;
  }

  /// Nothing if the new values are outside the layer's domain.
  std::optional<Observation> look(const InputEdits& changes) {
    Observation after;
    if (!with_changes(layer_.rig, changes, [&] { after = layer_.look(pass_, upstream_); }))
      return std::nullopt;
    // Large values may overflow a gradient too.
    const bool outputs_only = perturbation_ != Perturbation::enlarged;
    if (not_finite_in(after, outputs_only) > not_finite_in(before_, outputs_only)) return std::nullopt;
    return after;
  }

  /// With what may move put back.
  Observation guarded_part(Observation after) const {
    for (std::size_t i = 0; !independence_.guards_all && i < after.size(); ++i) {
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
  bool narrow_to(const InputEdits& fewer, InputEdits& changes, Difference& difference) {
    const std::optional<Observation> after = look(fewer);
    if (!after) return false;
    const Comparison comparison = compare(before_, guarded_part(*after), rounding_);
    if (comparison.same()) return false;
    changes = fewer;
    difference = comparison.differences.front();
    return true;
  }

  /// Halves the first change along an axis for as long as one half leaks.
  void bisect(std::size_t axis, InputEdits& changes, Difference& difference) {
    const Shape& shape = layer_.rig.slots()[changes.front().slot].shape;
    for (;;) {
      const InputEdit whole = changes.front();
      const auto [first, last] = corners(whole, shape);
      if (first[axis] == last[axis]) return;
      std::array halves{InputEdit{whole.slot}, InputEdit{whole.slot}};
      for (std::size_t i = 0; i < whole.places.size(); ++i) {
        InputEdit& half = halves.at(2 * unravel(whole.places[i], shape)[axis] > first[axis] + last[axis]);
        half.places.push_back(whole.places[i]);
        half.values.push_back(whole.values[i]);
      }
      if (!narrow_to({halves[0]}, changes, difference) && !narrow_to({halves[1]}, changes, difference))
        return;
    }
  }

  Finding explain(const Partition& partition, InputEdits changes, const Comparison& comparison) {
    Difference difference = comparison.differences.front();
    for (const InputEdit& one : changes.size() > 1 ? changes : InputEdits()) {
      if (narrow_to({one}, changes, difference)) break;
    }
    const Slot& input = layer_.rig.slots()[changes.front().slot];
    const AxisNames& input_axes = layer_.axes.inputs.at(input.name);
    for (std::size_t axis = 0; changes.size() == 1 && axis < input_axes.size(); ++axis) {
      if (!input_axes[axis].empty()) bisect(axis, changes, difference);
    }
    std::vector<std::string> sources;
    for (const InputEdit& change : changes) {
      const Slot& slot = layer_.rig.slots()[change.slot];
      const auto [first, last] = corners(change, slot.shape);
      sources.push_back(box(slot.name, layer_.axes.inputs.at(slot.name), first, last));
    }
    const Reading moved{.quantity = difference.quantity, .name = difference.name, .shape = difference.shape};
    const std::string target =
        difference.index ? box(moved.label(), layer_.axes_of(moved), *difference.index, *difference.index)
                         : moved.label();
    Finding finding = about(difference, kinds::leak, "", independence_.hint);
    finding.message = phrase("{} moves with {}, {}", target, listing(sources), independence_.breach);
    if (difference.relative) finding.message += phrase(", by {} of its size", percent(*difference.relative));
    finding.stage = first_stage(partition, changes, comparison.tolerance);
    const Indices positions =
        independence_.frame.positions(independence_.frame.embeddings(input_axes).front(), input.shape);
    finding.influence = picture(moved, positions[changes.front().places.front()], comparison.tolerance);
    return finding;
  }

  /// The axes of a stage's result have no names, so an element counts only if it is guarded however they lie.
  std::string first_stage(const Partition& partition, const InputEdits& changes, double tolerance) {
    std::vector<Output> before;
    std::vector<Output> after;
    const auto record = [&](std::vector<Output>& into) {
      into = layer_.rig.subject().intermediates(pass_);
      // The rig did not see that forward, which may have changed buffers.
      for (std::size_t i = 0; i < layer_.rig.slots().size(); ++i) {
        if (!layer_.rig.holds_point(i)) layer_.rig.assign(i, layer_.rig.point(i));
      }
    };
    if (!with_changes(layer_.rig, {}, [&] { record(before); })) return "";
    with_changes(layer_.rig, changes, [&] { record(after); });
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      const std::vector<Embedding> guesses = independence_.frame.guesses(before[i].shape);
      if (guesses.empty() || before[i].name != after[i].name || before[i].shape != after[i].shape) continue;
      const Flags guarded = independence_.frame.within(partition.guarded, guesses, before[i].shape);
      for (std::size_t j = 0; j < guarded.size(); ++j) {
        if (!guarded[j]) after[i].values[j] = before[i].values[j];
      }
      const SnapshotPtr expected = hold(before[i].values);
      if (expected->compare(*hold(after[i].values), expected->summarise().level, tolerance).beyond > 0)
        return before[i].name;
    }
    return "";
  }

  /// Of the positions around `source`. Nothing if what moved lacks an axis of the frame.
  std::optional<Influence> picture(const Reading& moved, std::int64_t source, double tolerance) {
    const Frame& frame = independence_.frame;
    const auto expected = std::ranges::find_if(before_, [&](const Reading& reading) {
      return reading.quantity == Quantity::output && reading.name == moved.name;
    });
    const Embedding embedding = frame.embeddings(layer_.axes_of(moved)).front();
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
      const auto after = look(changes_at(layer_, frame, one, perturbation_, layer_.rig.trial().key()));
      if (!after) continue;
      const Values now = values_of(*(*after)[expected - before_.begin()].values);
      for (std::size_t i = 0; i < now.size(); ++i) {
        const std::int64_t row = positions[i] - first;
        const double change = std::abs(now[i] - old[i]) / std::max(level, std::abs(old[i]));
        if (row < 0 || row >= parts || !std::isfinite(change) || change <= tolerance) continue;
        double& cell = influence.change[row * parts + column];
        if (cell == 0 && independence_.forbids(positions[i], first + column))
          influence.leaks.push_back(row * parts + column);
        cell = std::max(cell, change);
      }
    }
    std::ranges::sort(influence.leaks);
    return influence;
  }

  LabelledRig& layer_;
  const Independence& independence_;
  Pass pass_;
  Outcome& outcome_;
  std::vector<Values> upstream_;
  Observation before_;
  RoundingSamples rounding_;
  std::vector<Flags> guarded_;  ///< For each reading.
  Perturbation perturbation_ = Perturbation::drawn;
};

}  // namespace

std::vector<Partition> partitions_between(const Values& groups) {
  const std::set<double> distinct(groups.begin(), groups.end());
  const Values sorted(distinct.begin(), distinct.end());
  std::vector<Partition> partitions;
  const auto add = [&](const std::function<bool(std::size_t)>& is_changed) {
    Flags changed;
    for (const double group : groups)
      changed.push_back(is_changed(std::ranges::lower_bound(sorted, group) - sorted.begin()));
    partitions.push_back({changed, inverse(changed)});
  };
  if (sorted.size() <= most_groups_alone) {
    for (std::size_t alone = 0; sorted.size() > 1 && alone < sorted.size(); ++alone)
      add([&](std::size_t rank) { return rank == alone; });
    return partitions;
  }
  // Any two differ in some bit.
  for (std::size_t bit = 1; bit < sorted.size(); bit *= 2) {
    add([&](std::size_t rank) { return (rank & bit) != 0; });
    add([&](std::size_t rank) { return (rank & bit) == 0; });
  }
  return partitions;
}

Outcome seek_leak(LabelledRig& layer, const Independence& independence) {
  Outcome outcome;
  std::size_t refused = 0;
  const int seeds = layer.is_random(seeds_if_random) ? seeds_if_random : 1;
  for (int which = 0; which < seeds; ++which) {
    LeakSearch search(layer, independence, layer.reseeded(which), outcome);
    for (std::size_t i = 0; i < independence.partitions.size(); ++i) {
      refused +=
          !search.test(independence.partitions[i], layer.rig.trial().key().fork("leak").fork(which).fork(i));
      if (outcome.failed()) return outcome;
    }
  }
  if (refused > 0) {
    outcome.skip(Reason::refused, "some parts of " + independence.frame.label(),
                 "the layer refuses other values for its inputs");
  } else if (!outcome.verified) {
    outcome.vacuous =
        phrase("no input can be changed in one part of {} while an output is watched in another",
               independence.frame.label());
  }
  return outcome;
}

}  // namespace gradgate::intent
