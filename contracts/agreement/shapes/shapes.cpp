// What holds at the example's size holds at others.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <map>
#include <utility>

#include "contracts/agreement/agreement.h"
#include "contracts/agreement/shapes/dimensions.h"
#include "contracts/agreement/shapes/screen.h"
#include "contracts/gradients/gradients.h"
#include "contracts/support/redraw.h"
#include "harness/base/phrase.h"
#include "harness/subject/activity.h"
#include "harness/subject/errors.h"
#include "harness/subject/listener.h"

namespace gradgate {
namespace {

using Inputs = std::vector<OtherInput>;

/// Every free axis grows to here. One goes on while it is cheap.
constexpr std::int64_t longest_for_all = 65;
/// After so many seconds the layer counts as costly, as one that compiles for each size is.
constexpr double usual_budget = 1.5;
/// A layer that the screen suspects wrongly so often is too noisy for it.
constexpr int most_false_leads = 3;

/// Other programs lengthen the elapsed time, and idle threads that spin the processor's, so it takes the
/// less.
class Stopwatch {
 public:
  double seconds() const {
    return std::min(std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(),
                    static_cast<double>(std::clock() - ticks_) / CLOCKS_PER_SEC);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::clock_t ticks_ = std::clock();
};

/// The seconds that a look may be expected to take. A single kernel, with next to no weights, gets enough to
/// reach the last size on a slow machine too. Other engines mostly repeat what the host's run has tried.
double costliest_look(const Trial& trial, std::span<const Slot> slots) {
  std::int64_t weights = 0;
  for (const Slot& slot : slots) weights += slot.is_input() ? 0 : slot.size();
  return trial.engine != host_engine ? 0.01 : weights <= 64 ? 0.2 : 0.04;
}

std::string list_lengths(const std::map<std::int64_t, Glance::Is>& seen, Glance::Is wanted) {
  std::string text;
  for (const auto& [length, is] : seen) {
    if (is == wanted) text += phrase("{}{}", text.empty() ? "" : ", ", length);
  }
  return text;
}

class Resizer {
 public:
  Resizer(const Trial& trial, bool thorough)
      : trial_(trial), screen_(trial), thorough_(thorough), costly_(is_large()) {}

  bool is_large() const { return is_costly(screen_.example().slots); }

  Outcome run() {
    if (std::optional<Outcome> obstacle = control()) return *obstacle;
    std::vector<Dimension> dimensions = find_dimensions(screen_.example(), trial_.declared.axes, pinned_);
    if (!trial_.lost_guessing.empty()) {
      std::erase_if(dimensions, [](const Dimension& each) { return each.partial || each.in_weights; });
      warn_of_mismatch(trial_.lost_guessing);
    }

    for (const Dimension& dimension : dimensions) {
      // Whether anything is verified must not depend on the speed of the machine.
      const bool spared = dimension.partial && (!thorough_ || (costly_ && outcome_.verified));
      if (!outcome_.failed() && !spared) explore(dimension);
    }
    Listener<Activity>::announce({.guessing = has_split_});
    outcome_.vacuous = "the layer takes its inputs only in the example's shapes";
    if (outcome_.verified) {
      outcome_.resolve(screen_.precision(), std::min(10 * screen_.threshold(), 0.5));
      if (const auto apart = screen_.twin_threshold()) outcome_.resolve(screen_.example().precision, *apart);
    }
    if (costly_) note(kinds::budgeted, "the layer is large or slow, so fewer sizes were tried");
    return std::move(outcome_);
  }

 private:
  using Seen = std::map<std::int64_t, Glance::Is>;

  void note(Kind kind, std::string message) {
    outcome_.findings.push_back({.severity = Severity::note, .kind = kind, .message = std::move(message)});
  }

  void warn_of_mismatch(const std::string& what) {
    outcome_.findings.push_back(
        {.severity = Severity::warning,
         .kind = kinds::unvalidated,
         .message = what + "; other tensors kept the example's length, which may be why",
         .hint = "if the lengths must agree, have the layer throw when they do not"});
  }

  OtherInput drawn(std::size_t index, const Shape& shape) const {
    const Slot& slot = screen_.example().slots[index];
    Values values = redraw(values_of(*screen_.example().values[index]), element_count(shape),
                           slot.dtype == Dtype::integer, trial_.key().fork(slot.name));
    round_to(slot.dtype, values);
    return {slot.name, shape, hold(values)};
  }

  Inputs resized(const Dimension& dimension, std::int64_t length) const {
    std::map<std::size_t, Shape> shapes;
    for (const auto& [slot, place] : dimension.axes)
      shapes.try_emplace(slot, screen_.example().slots[slot].shape).first->second[place] = length;
    Inputs inputs;
    for (const auto& [slot, shape] : shapes) inputs.push_back(drawn(slot, shape));
    return inputs;
  }

  /// The contracts gradient and parity in full. Only their failures are kept.
  std::vector<Finding> failures_on(const Inputs& inputs) const {
    const Listener<std::vector<Finding>> muted([](const std::vector<Finding>&) {});
    Trial trial = trial_;
    trial.other_inputs = inputs;
    trial.declared.examples = 1;
    std::vector<Finding> findings;
    try {
      findings = check_gradient({trial}).findings;
      const auto is_no_failure = [](const Finding& finding) { return finding.severity != Severity::failure; };
      std::erase_if(findings, is_no_failure);
      if (findings.empty() && (trial.has_oracle() || trial.engine != host_engine))
        findings = check_parity({trial}).findings;
      std::erase_if(findings, is_no_failure);
    } catch (const LayerError&) {
      findings.clear();  // A size that it refuses.
    }
    return findings;
  }

  /// Whether new values fail at the example's size too, and so the size is not to blame. More indices are
  /// likelier to repeat, so they are also tried all alike.
  bool fails_on_values(const Dimension& dimension) const {
    Inputs inputs = resized(dimension, dimension.length);
    if (!failures_on(inputs).empty()) return true;
    bool has_indices = false;
    for (OtherInput& input : inputs) {
      const Example& example = screen_.example();
      if (example.slots[example.place_of(input.name)].dtype != Dtype::integer) continue;
      input.values = hold(Values(input.values->size(), input.values->summarise().largest));
      has_indices = true;
    }
    return has_indices && !failures_on(inputs).empty();
  }

  /// Redraws at the example's own size, and pins the inputs that cannot take it.
  std::optional<Outcome> control() {
    const Example& example = screen_.example();
    Inputs redrawn;
    for (std::size_t i = 0; i < example.slots.size(); ++i) {
      const Slot& slot = example.slots[i];
      if (!slot.is_input()) continue;
      if (slot.float8 || slot.size() == 0 || has_order(slot, *example.values[i])) {
        pinned_.insert(i);
      } else {
        redrawn.push_back(drawn(i, slot.shape));
      }
    }
    if (redrawn.empty()) return Outcome{.vacuous = "no input can be drawn again at another size"};
    if (screen_.look(redrawn).is == Glance::Is::clean) return std::nullopt;

    const Glance usual = screen_.look({});
    if (usual.is == Glance::Is::refused)
      return Outcome{.vacuous = "at the example's own size, " + usual.reason};
    if (usual.is == Glance::Is::suspect) {
      if (!failures_on({}).empty())
        return Outcome{.vacuous = "the layer is already wrong at the example's own size"};
      if (usual.error < 0.01) screen_.allow(usual.error);
    }
    for (const OtherInput& input : redrawn) {
      if (screen_.look({input}).is != Glance::Is::clean) pinned_.insert(example.place_of(input.name));
    }
    return std::nullopt;
  }

  void announce(const Dimension& dimension, std::int64_t length) {
    // What a kernel writes past the end of a tensor may crash much later.
    has_split_ = has_split_ || dimension.partial;
    const std::string remedy = trial_.how_to("fixed_shapes");
    Listener<Activity>::announce(
        {phrase("with {} at length {}{}", dimension.name, length,
                remedy.empty() ? "" : phrase(" (if it is not meant for that, {})", remedy)),
         has_split_ || (dimension.in_weights && !is_free_)});
  }

  Glance::Is look(const Dimension& dimension, std::int64_t length, Seen& seen) {
    if (const auto known = seen.find(length); known != seen.end()) return known->second;
    announce(dimension, length);
    costly_ = costly_ || spent_.seconds() > usual_budget;
    const Glance::Is is = seen[length] = screen_.look(resized(dimension, length)).is;
    is_free_ = is_free_ || (is == Glance::Is::clean && length > dimension.length);
    return is;
  }

  /// By steps, since a cheap forward may have a costly backward.
  void grow(const Dimension& dimension, Seen& seen) {
    const bool goes_on = !std::exchange(has_grown_, true);
    const std::vector<std::int64_t> lengths = growing_lengths(dimension, screen_.example().slots);
    double last_cost = 0;
    int refusals = 0;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      const Stopwatch watch;
      const Glance::Is is = look(dimension, lengths[i], seen);
      const double cost = watch.seconds();
      refusals += is == Glance::Is::refused;
      if (is == Glance::Is::suspect || refusals == 2 || costly_ || i + 1 == lengths.size()) return;
      if (lengths[i] >= longest_for_all && !goes_on) return;
      const double growth = static_cast<double>(lengths[i + 1]) / static_cast<double>(lengths[i]);
      const double next =
          cost * std::clamp(cost / std::max(std::exchange(last_cost, cost), 1e-9), 1.0, growth * growth);
      if (lengths[i] > 32 && i > 0 && next > costliest_look(trial_, screen_.example().slots)) return;
    }
  }

  void explore(const Dimension& dimension) {
    Seen seen;
    is_free_ = false;
    const std::int64_t usual = dimension.length;
    const bool grows = look(dimension, usual + 1, seen) != Glance::Is::refused;
    // An axis that takes neither length is fixed, and one that takes only the second comes in blocks.
    if (!grows && look(dimension, 2 * usual, seen) == Glance::Is::refused &&
        (usual <= dimension.least || look(dimension, usual - 1, seen) == Glance::Is::refused)) {
      if (trial_.explain) note(kinds::refused, phrase("{} takes no other length", dimension.name));
      return;
    }
    for (const std::int64_t length : nearby_lengths(dimension)) {
      if (!costly_ && (thorough_ || length == 1)) look(dimension, length, seen);
    }
    const bool suspected = !list_lengths(seen, Glance::Is::suspect).empty();
    if (grows && thorough_ && !costly_ && !suspected && !(dimension.partial && has_grown_))
      grow(dimension, seen);
    confirm(dimension, seen);

    const std::string passes = list_lengths(seen, Glance::Is::clean);
    const std::string refusals = list_lengths(seen, Glance::Is::refused);
    outcome_.verified = outcome_.verified || !passes.empty();
    outcome_.measures["sizes"] += static_cast<double>(
        std::ranges::count(seen, Glance::Is::clean, [](const auto& entry) { return entry.second; }));
    if (outcome_.failed() || passes.empty()) return;
    note(kinds::size, phrase("{} passes at {}{}", dimension.name, passes,
                             refusals.empty() ? "" : ", and is refused at " + refusals));
  }

  /// The smallest suspect length above the last clean one.
  std::int64_t shrink(const Dimension& dimension, std::int64_t length, const Seen& seen) {
    const auto above = seen.find(length);
    std::int64_t clean = above == seen.begin() ? length - 1 : std::prev(above)->first;
    if (clean < dimension.length && dimension.length < length) clean = dimension.length;
    for (Seen between; length - clean > 1;) {
      const std::int64_t middle = (clean + length) / 2;
      (look(dimension, middle, between) == Glance::Is::suspect ? length : clean) = middle;
    }
    return length;
  }

  /// Takes the suspects that a full check does not fail off the list.
  void confirm(const Dimension& dimension, Seen& seen) {
    for (const auto& [suspect, is] : Seen(seen)) {
      if (is != Glance::Is::suspect) continue;
      std::int64_t length = suspect;
      announce(dimension, length);
      std::vector<Finding> failures =
          false_leads_ < most_false_leads ? failures_on(resized(dimension, length)) : std::vector<Finding>();
      if (failures.empty() || fails_on_values(dimension)) {
        ++false_leads_;
        seen.erase(suspect);
        continue;
      }
      // A kernel that trusts the vector to be long enough is wrong at every length to one side, and rightly
      // so.
      const auto passes_on_this_side = [&](const auto& entry) {
        return entry.second == Glance::Is::clean &&
               (entry.first > dimension.length) == (length > dimension.length);
      };
      if (dimension.parts_vector && std::ranges::none_of(seen, passes_on_this_side)) {
        warn_of_mismatch(
            phrase("with {} at length {}, {}", dimension.name, length, failures.front().message));
        return seen.clear();
      }
      if (const std::int64_t least = shrink(dimension, length, seen); least < length) {
        if (std::vector<Finding> smaller = failures_on(resized(dimension, least)); !smaller.empty()) {
          failures = std::move(smaller);
          seen[length = least] = Glance::Is::suspect;
        }
      }
      seen[dimension.length] = Glance::Is::clean;
      for (Finding& finding : failures) {
        finding.message = phrase("with {} at length {}, {}", dimension.name, length, finding.message);
        finding.hint = phrase("fails at {}; passes at {}. Look at tails, blocks and index arithmetic{}",
                              list_lengths(seen, Glance::Is::suspect), list_lengths(seen, Glance::Is::clean),
                              if_meant(trial_, "fixed_shapes"));
        outcome_.findings.push_back(std::move(finding));
      }
      return;
    }
  }

  const Trial& trial_;
  Screen screen_;
  bool thorough_;
  bool costly_;
  std::set<std::size_t> pinned_;
  Stopwatch spent_;
  bool has_grown_ = false;
  bool has_split_ = false;  ///< Axes of one length have been resized apart.
  bool is_free_ = false;    ///< The present dimension has passed at a greater length.
  int false_leads_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome check_shapes(const Trials& trials) {
  if (trials.front().declared.fixed_shapes) return {.vacuous = "the case declares fixed shapes"};
  bool large = false;
  return over(trials, [&](const Trial& trial) {
    const bool as_built = trial.mode == trials.front().mode;
    if (large && !as_built) return Outcome();
    Resizer resizer(trial, as_built);
    large = resizer.is_large();
    return resizer.run();
  });
}

}  // namespace gradgate
