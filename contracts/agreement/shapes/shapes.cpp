// What holds at the example's size holds at others.
#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <stdexcept>

#include "contracts/agreement/agreement.h"
#include "contracts/agreement/shapes/freedom.h"
#include "contracts/support/redraw.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/search/growth.h"

namespace gradgate {
namespace {

constexpr std::int64_t most_points = 128;
/// Each is just past a power of two, where a block ends. Every free axis grows to the last.
constexpr std::array<std::int64_t, 3> common_lengths{17, 65, 257};
/// One axis of a layer with few operators grows on, until an input is past a 16-bit index.
constexpr std::int64_t most_operators_to_go_on = 48;
constexpr std::int64_t past_16_bits = (1 << 16) + 1;
/// Where a forward's memory cannot be counted, it may be quadratic unseen.
constexpr std::int64_t longest_uncounted = 4097;

class Resizer {
 public:
  Resizer(const Trial& trial, bool thorough)
      : trial_(trial),
        screen_(trial, /*jitters=*/true),
        slots_(screen_.example().slots),
        thorough_(thorough),
        search_({.describe = [this](const Parameters& point) { return describe(point); },
                 .screen = [this](const Parameters& point) { return screen(point); },
                 .confirm = [this](const Parameters& point) { return confirms(point); }},
                trial.parameters, trial.search.lost, most_points * trial.search.effort) {}

  bool is_large() const { return is_costly(slots_); }
  const std::vector<Dimension>& dimensions() const { return dimensions_; }

  Outcome run() {
    if (std::optional<Blocked> blocked = screen_.calibrate(usual_)) return {.blocked = blocked};
    outcome_.vacuous = "the layer takes its inputs only in the example's shapes";
    dimensions_ = find_dimensions(screen_.example(), trial_.declared.axes, pinned_inputs());
    const auto is_length = [](const auto& choice) { return choice.first.starts_with(length_prefix); };
    const bool replays = std::ranges::any_of(trial_.search.only, is_length);
    for (const Dimension& dimension : dimensions_) {
      if (search_.has_stopped()) break;
      if (replays) {
        replay(dimension);
      } else if (thorough_ || !is_beside_inputs(dimension)) {
        explore(dimension);
      }
      report(dimension);
    }
    if (search_.stop() == Stop::budget || search_.stop() == Stop::noise) {
      outcome_.skip(search_.stop() == Stop::noise ? Reason::rounding : Reason::budget, "the remaining axes",
                    search_.stop() == Stop::noise ? "the quick look is too noisy for this layer"
                                                  : "--effort looks further");
    }
    outcome_.stopped = to_string(cut_short_ && !search_.has_stopped() ? Stop::budget : search_.stop());
    if (outcome_.verified) screen_.resolve(outcome_);
    return std::move(outcome_);
  }

 private:
  // Points.

  static Parameters at(const Dimension& dimension, std::int64_t length) {
    return {{dimension.choice, std::to_string(length)}};
  }
  static std::int64_t length_at(const Parameters& point) { return std::stoll(point.begin()->second); }
  const Dimension& dimension_at(const Parameters& point) const {
    return *std::ranges::find(dimensions_, point.begin()->first, &Dimension::choice);
  }
  std::string situation(const Parameters& point) const {
    return phrase("with {} at length {}", dimension_at(point).name, length_at(point));
  }
  bool is_guess(const Dimension& dimension) const {
    return !dimension.fellows.empty() && !free_.contains(dimension.choice);
  }
  bool is_beside_inputs(const Dimension& dimension) const {
    return std::ranges::any_of(dimension.fellows,
                               [&](const auto& axis) { return slots_[axis.slot].is_input(); });
  }
  Activity describe(const Parameters& point) const {
    return {.text = situation(point), .guessed = is_guess(dimension_at(point))};
  }

  std::optional<OtherInput> resized(std::size_t slot, const Shape& shape) const {
    const std::optional<Values> values =
        resize(slots_[slot], *screen_.example().values[slot], shape, trial_.key().fork(slots_[slot].name));
    return values ? std::optional(OtherInput{slots_[slot].name, shape, hold(*values)}) : std::nullopt;
  }

  std::optional<Inputs> inputs_at(const Dimension& dimension, std::int64_t length) const {
    std::map<std::size_t, Shape> shapes;
    for (const auto& [slot, place] : dimension.axes)
      shapes.try_emplace(slot, slots_[slot].shape).first->second[place] = length;
    Inputs inputs;
    for (const auto& [slot, shape] : shapes) {
      std::optional<OtherInput> input = resized(slot, shape);
      if (!input) return std::nullopt;
      inputs.push_back(std::move(*input));
    }
    return inputs;
  }

  /// Those that cannot be drawn again, even at their own size.
  std::set<std::size_t> pinned_inputs() {
    std::set<std::size_t> pinned;
    Inputs redrawn;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (!slots_[i].is_input()) continue;
      const bool keeps = slots_[i].float8 || slots_[i].size() == 0 ||
                         is_offsets(slots_[i], slots_, *screen_.example().values[i]);
      if (std::optional<OtherInput> input = keeps ? std::nullopt : resized(i, slots_[i].shape)) {
        redrawn.push_back(std::move(*input));
      } else {
        pinned.insert(i);
      }
    }
    if (screen_.look(redrawn).sighting.seen == Seen::agreed) return pinned;
    for (const OtherInput& input : redrawn) {
      if (screen_.look({input}).sighting.seen == Seen::agreed) continue;
      pinned.insert(screen_.example().place_of(input.name));
      outcome_.skip(Reason::refused, "other sizes of " + input.name,
                    "the layer does not take new values for it at its own size");
    }
    return pinned;
  }

  // The steps of the search.

  Sighting screen(const Parameters& point) {
    const Dimension& dimension = dimension_at(point);
    const std::int64_t length = length_at(point);
    const std::optional<Inputs> inputs = inputs_at(dimension, length);
    if (!inputs) return {Seen::refused};
    ScreenResult& found = looks_[point] = screen_.look(*inputs, /*counts=*/length > growth_->longest());
    if (!found.thrown && length > growth_->longest()) growth_->record(length, cost_of(found, *inputs));
    if (is_guess(dimension)) {
      const Freedom freedom = freedom_of(dimension, slots_, usual_, found, length);
      if (freedom == Freedom::free) free_.insert(dimension.choice);
      if (freedom == Freedom::tied) tied_.insert(dimension.choice);
      // What a kernel writes past the end of a tensor may crash much later.
      if (freedom != Freedom::free && !found.observed.empty()) doubt_what_follows();
    }
    found.observed.clear();
    // A mask that is cut short may be left with nothing in a row, which the example never had.
    const auto is_cut_mask = [&](const auto& axis) {
      return is_mask(values_of(*screen_.example().values[axis.slot]));
    };
    if (found.not_finite && length < dimension.length && std::ranges::any_of(dimension.axes, is_cut_mask))
      return {Seen::refused};
    return found.sighting;
  }

  static Cost cost_of(const ScreenResult& look, const Inputs& inputs) {
    Cost cost = look.cost.value_or(Cost());
    for (const OtherInput& input : inputs) cost.bytes += 8 * input.values->size();
    for (const Reading& reading : look.observed)
      cost.bytes += reading.quantity == Quantity::output ? 8 * reading.values->size() : 0;
    return cost;
  }

  /// A kernel that trusts a vector to be long enough is wrong at every length to one side, and rightly so.
  bool may_have_had_to_agree(const Dimension& dimension, const Parameters& point) const {
    if (!is_guess(dimension)) return false;
    const bool beside_a_vector = std::ranges::any_of(
        dimension.fellows, [&](const auto& axis) { return slots_[axis.slot].shape.size() == 1; });
    const auto on_this_side = [&](std::int64_t length) {
      return (length > dimension.length) == (length_at(point) > dimension.length);
    };
    return (beside_a_vector || looks_.at(point).thrown) &&
           std::ranges::none_of(lengths(dimension, Seen::agreed), on_this_side);
  }

  /// More indices are likelier to repeat, so a fault that needs only that is not one of size.
  bool fails_with_equal_indices(const Dimension& dimension) {
    Inputs inputs = *inputs_at(dimension, dimension.length);
    std::erase_if(inputs, [&](const OtherInput& input) {
      return slots_[screen_.example().place_of(input.name)].dtype != Dtype::integer ||
             is_mask(values_of(*input.values));
    });
    for (OtherInput& input : inputs)
      input.values = hold(Values(input.values->size(), input.values->summarise().largest));
    return !inputs.empty() && screen_.look(inputs).sighting.seen == Seen::suspect;
  }

  bool confirms(const Parameters& point) {
    const Dimension& dimension = dimension_at(point);
    if (may_have_had_to_agree(dimension, point)) {
      tied_.insert(dimension.choice);
      return false;
    }
    if (!trial_.vouched && fails_with_equal_indices(dimension)) {
      outcome_.blocked = {Owner::values, "the layer is wrong where indices repeat",
                          Blocked::Otherwise::resume};
      return true;
    }
    Outcome found =
        confirm(trial_, *inputs_at(dimension, length_at(point)), looks_.at(point), situation(point));
    std::vector<std::int64_t> passes = lengths(dimension, Seen::agreed);
    passes.insert(std::ranges::lower_bound(passes, dimension.length), dimension.length);
    for (Finding& finding : found.findings) {
      finding.point = point;
      finding.hint = phrase("fails at {}; passes at {}. Look at tails, blocks and index arithmetic{}",
                            spelled(lengths(dimension, Seen::suspect)), spelled(passes),
                            if_meant(trial_, "fixed_shapes"));
    }
    const bool failed = found.failed();
    outcome_.absorb(std::move(found));
    return failed;
  }

  // The generator.

  Seen try_length(const Dimension& dimension, std::int64_t length) {
    if (length < dimension.least || length == dimension.length || tied_.contains(dimension.choice))
      return Seen::refused;
    Choice choice{dimension.choice};
    for (std::int64_t small = dimension.least; small <= 3; ++small) choice.landmarks.push_back(small);
    std::ranges::copy(lengths(dimension, Seen::agreed), std::back_inserter(choice.landmarks));
    choice.landmarks.push_back(dimension.length);
    std::ranges::sort(choice.landmarks);
    // A crash above the example's length is shrunk only down to that.
    if (search_.loss_at(at(dimension, length)) != nullptr || is_guess(dimension))
      std::erase_if(choice.landmarks, [&](std::int64_t landmark) { return landmark < dimension.length; });
    return search_.explore(at(dimension, length), {choice});
  }

  void begin(const Dimension& dimension) {
    const Inputs inputs = inputs_at(dimension, dimension.length).value_or(Inputs());
    const Cost example = cost_of(usual_, inputs);
    growth_.emplace(cost_limit(example, trial_.engine == host_engine, trial_.search.effort));
    growth_->record(dimension.length, example);
  }

  void replay(const Dimension& dimension) {
    const auto given = trial_.search.only.find(dimension.choice);
    if (given == trial_.search.only.end()) return;
    std::int32_t length = 0;
    const char* const end = given->second.data() + given->second.size();
    if (std::from_chars(given->second.data(), end, length).ptr != end || length < 1)
      throw std::invalid_argument(
          phrase("--set {}: expected a length from 1 up, not {}", given->first, in_quotes(given->second)));
    begin(dimension);
    free_.insert(dimension.choice);
    search_.explore(at(dimension, length));
  }

  void explore(const Dimension& dimension) {
    const std::int64_t usual = dimension.length;
    begin(dimension);
    // One position less is the safest way to learn whether other tensors had to follow.
    if (is_guess(dimension) && usual > dimension.least &&
        search_.visit(at(dimension, usual - 1)) == Seen::lost)
      return;
    if (is_guess(dimension) &&
        std::ranges::any_of(trial_.search.lost, [](const LostPoint& lost) { return lost.at.guessed; })) {
      const LostPoint& lost =
          *std::ranges::find(trial_.search.lost, true, [](const LostPoint& each) { return each.at.guessed; });
      return enter_loss(outcome_, "lengths that may have to agree", lost.cause, Chooser::guess,
                        lost.exhausted);
    }
    const bool by_one = try_length(dimension, usual + 1) != Seen::refused;
    if (is_large()) return void(cut_short_ = true);
    // An axis that takes twice its length, and not one more, comes in blocks.
    const bool in_blocks = !by_one && try_length(dimension, 2 * usual) != Seen::refused;
    const bool tries_neighbours = has_own_kernels() && !(usual_.cost && usual_.cost->compiles);
    if (!by_one && !in_blocks && try_length(dimension, usual - 1) == Seen::refused) return;
    for (const std::int64_t length : {std::int64_t{1}, std::int64_t{2}, std::int64_t{3}, usual - 1}) {
      if (length < usual && (length == 1 || (thorough_ && tries_neighbours))) try_length(dimension, length);
    }
    if (!thorough_ || growth_->longest() == usual) return;
    if (by_one && tries_neighbours && growth_->affords(2 * usual)) try_length(dimension, 2 * usual);
    grow(dimension, in_blocks ? usual : 1);
  }

  /// Tails and narrow indices are faults of kernels. A framework's own, on the host, need no search for them.
  bool has_own_kernels() const {
    return !trial_.traits.automatic_backward || trial_.has_oracle() || trial_.engine != host_engine;
  }

  /// Where the first free axis of a small layer ends.
  std::int64_t last_length(const Dimension& dimension) {
    const std::int64_t operators =
        most_operators_to_go_on * trial_.search.effort / (trial_.engine == host_engine ? 1 : 4);
    if (!has_own_kernels() || std::exchange(has_grown_, true) ||
        (usual_.cost && (usual_.cost->compiles || usual_.cost->operators > operators)))
      return 0;
    std::int64_t largest = 0;
    for (const auto& axis : dimension.axes) largest = std::max(largest, slots_[axis.slot].size());
    std::int64_t length = common_lengths.back();
    while (largest / dimension.length * length < past_16_bits * trial_.search.effort) length = 2 * length - 1;
    return usual_.cost ? length : std::min(length, longest_uncounted * trial_.search.effort);
  }

  void grow(const Dimension& dimension, std::int64_t block) {
    std::vector<std::int64_t> targets(common_lengths.begin(), common_lengths.end());
    targets.push_back(std::max(last_length(dimension), (targets.back() - 1) * trial_.search.effort + 1));
    for (const std::int64_t target : targets) {
      while (growth_->longest() < target && !search_.has_stopped()) {
        const std::int64_t longest = growth_->longest();
        const std::int64_t length =
            (growth_->step_towards(std::max(target, longest + block)) + block - 1) / block * block;
        if (length <= longest) {
          cut_short_ = true;
          if (trial_.engine == host_engine && target <= common_lengths.back())
            outcome_.skip(Reason::budget, phrase("{} at length {}", dimension.name, common_lengths.back()),
                          "it would cost too much; --effort looks further");
          return;
        }
        if (try_length(dimension, length) != Seen::agreed || growth_->longest() == longest) return;
      }
    }
  }

  // What was seen.

  std::vector<std::int64_t> lengths(const Dimension& dimension, Seen wanted) const {
    std::set<std::int64_t> found;
    for (const auto& [point, sighting] : search_.visited()) {
      if (point.contains(dimension.choice) && sighting.seen == wanted && length_at(point) != dimension.length)
        found.insert(length_at(point));
    }
    return {found.begin(), found.end()};
  }

  static std::string spelled(const std::vector<std::int64_t>& numbers) {
    std::vector<std::string> words(numbers.size());
    std::ranges::transform(numbers, words.begin(),
                           [](std::int64_t number) { return std::to_string(number); });
    return listed(words);
  }

  void report(const Dimension& dimension) {
    for (const std::int64_t length : lengths(dimension, Seen::lost)) {
      const Parameters point = at(dimension, length);
      const LostPoint* lost = search_.loss_at(point);
      if (lost == nullptr || (!lost->at.guessed && point != search_.failure())) continue;
      enter_loss(outcome_, situation(point),
                 lost->cause + (lost->at.guessed ? "" : if_meant(trial_, "fixed_shapes")),
                 lost->at.guessed ? Chooser::guess : Chooser::gradgate, lost->exhausted);
      if (!lost->at.guessed) outcome_.point = point;
    }
    if (search_.failure()) return;
    if (tied_.contains(dimension.choice)) {
      return outcome_.skip(Reason::refused, "other lengths of " + dimension.name,
                           "it may have to be as long as an axis of " +
                               slots_[dimension.fellows.front().slot].name +
                               ", though the layer does not throw when it is not");
    }
    const std::vector<std::int64_t> passes = lengths(dimension, Seen::agreed);
    const std::vector<std::int64_t> refusals = lengths(dimension, Seen::refused);
    if (passes.empty()) return warn_if_named(dimension, refusals);
    outcome_.verified = true;
    outcome_.measures["sizes"] += static_cast<double>(passes.size());
    outcome_.findings.push_back(
        {.kind = kinds::size,
         .message = phrase("{} passes at {}{}", dimension.name, spelled(passes),
                           refusals.empty() ? "" : ", and is refused at " + spelled(refusals))});
  }

  void warn_if_named(const Dimension& dimension, const std::vector<std::int64_t>& refusals) {
    const auto look = refusals.empty() ? looks_.end() : looks_.find(at(dimension, refusals.front()));
    if (look == looks_.end() || !look->second.thrown) return;
    const LayerError& error = *look->second.thrown;
    if (error.raised == Raised::unsupported)
      return outcome_.skip(Reason::unsupported, "other sizes", error.what());
    if (!dimension.declared) return;
    outcome_.findings.push_back(
        {.kind = kinds::fixed_axis,
         .message = phrase("the axis {} takes no other length than {}", dimension.name, dimension.length),
         .hint = phrase("at {} it throws {}. If that is meant, write {} in place of its name",
                        refusals.front(), error.what(), dimension.length)});
  }

  const Trial& trial_;
  Screen screen_;
  const std::vector<Slot>& slots_;
  bool thorough_;
  Search search_;
  ScreenResult usual_;
  std::vector<Dimension> dimensions_;
  std::optional<Growth> growth_;  ///< Of the present dimension.
  std::map<Parameters, ScreenResult> looks_;
  std::set<std::string> free_;  ///< Guessed dimensions that have been shown to be.
  std::set<std::string> tied_;
  bool has_grown_ = false;
  bool cut_short_ = false;
  Outcome outcome_;
};

}  // namespace

Outcome check_shapes(const Trials& trials) {
  if (trials.front().declared.fixed_shapes) return {.vacuous = "the case declares fixed shapes"};
  bool large = false;
  bool failed = false;
  std::vector<std::string> choices;
  Outcome total = over(trials, [&](const Trial& trial) {
    const bool as_built = trial.mode == trials.front().mode;
    if ((large || failed) && !as_built) return Outcome();
    Resizer resizer(trial, as_built);
    large = resizer.is_large();
    Outcome outcome = resizer.run();
    failed = failed || outcome.failed() || !outcome.error.empty();
    for (const Dimension& dimension : resizer.dimensions()) choices.push_back(dimension.choice);
    return outcome;
  });
  for (const auto& [name, value] : trials.front().search.only) {
    if (name.starts_with(length_prefix) && !total.blocked && std::ranges::count(choices, name) == 0)
      throw std::invalid_argument(
          phrase("--set: this case has no {}; it has {}", in_quotes(name), listed(choices)));
  }
  return total;
}

}  // namespace gradgate
