// A run that is saved, built again and loaded must go on exactly as the unbroken one does.
#include <algorithm>
#include <cmath>
#include <utility>

#include "contracts/trajectory/checks.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

/// An even and an odd step, for state that alternates.
constexpr std::int64_t early_stop = 2;
constexpr std::int64_t later_stop = 7;
constexpr std::int64_t steps_after = 7;
constexpr std::int64_t usual_steps = later_stop + steps_after;
/// For state that only begins after a while, as a preconditioner or an average of the weights may.
constexpr std::int64_t last_stop = 27;
/// How far a run is followed once something is known to be lost, which a schedule may not read for a while.
constexpr std::int64_t patient_steps = 128;

bool has_nan(const StateEntry& entry) {
  return std::ranges::any_of(entry.values, [](double value) { return std::isnan(value); });
}

/// The largest difference; infinite if they are unlike in form, or `other` alone has NaN.
double gap_between(const StateEntry& entry, const StateEntry* other) {
  if (other == nullptr || other->values.size() != entry.values.size()) return INFINITY;
  double gap = 0;
  for (std::size_t i = 0; i < entry.values.size(); ++i) {
    if (entry.values[i] == other->values[i] || std::isnan(entry.values[i])) continue;
    gap =
        std::isnan(other->values[i]) ? INFINITY : std::max(gap, std::abs(entry.values[i] - other->values[i]));
  }
  return gap;
}

/// An entry of the state that the load did not bring back.
struct Loss {
  StateEntry entry;
  std::string text;
  bool is_scratch = false;
};

std::vector<Loss> losses(const State& before, const State& after) {
  std::vector<Loss> lost;
  // An attribute that a new object lacks is most often scratch space, so it is named only if nothing else is.
  for (const bool scratch : {false, true}) {
    if (!lost.empty()) break;
    for (const StateEntry& entry : before) {
      const StateEntry* other = counterpart(after, entry);
      if (scratch != (!entry.saved && other == nullptr) || (scratch && entry.type == "bool")) continue;
      if (gap_between(entry, other) == 0 && other->type == entry.type) continue;
      const bool single = entry.values.size() == 1;
      const std::string how =
          other == nullptr            ? "is missing"
          : other->type != entry.type ? phrase("is {} and was {}", other->type, entry.type)
          : single && other->values.size() == 1
              ? phrase("is {:.9g} and was {:.9g}", other->values.front(), entry.values.front())
              : "holds other values";
      lost.push_back({entry, name_of(entry) + " " + how, scratch});
    }
  }
  return lost;
}

struct Stopped {
  std::int64_t at;
  State weights;
  State state;
  std::string checkpoint;
};

struct Resumed {
  Player player;
  State loaded;
  std::vector<Loss> lost;
};

class ResumeCheck {
 public:
  ResumeCheck(Script script, const Trial& trial)
      : script_(std::move(script)), trial_(trial), unbroken_(script_, trial.evaluations) {}

  /// Plays the unbroken run, and returns how far it got. A loop may run out of data or of schedule.
  std::int64_t reach(std::int64_t steps) {
    try {
      if (!end_) unbroken_.advance_to(steps);
    } catch (const StepError& error) {
      if (unbroken_.position() <= late_step) throw;
      end_ = error;
    }
    return std::min(steps, unbroken_.position());
  }

  Stopped stop(std::int64_t at) const {
    Player player(script_, trial_.evaluations);
    player.advance_to(at);
    return {at, player.trajectory().weights.at(at), player.run().state(), player.run().save()};
  }

  /// Loads into a run that is built under `seed`.
  Resumed resume(const Stopped& stopped, std::uint64_t seed, bool permuted = false) const {
    Script again = script_;
    again.setup.seed = seed;
    for (Group& group : again.setup.groups) {
      for (Weight& weight : group.weights) {
        weight.values = counterpart(stopped.weights, {.owner = weight.name})->values;
        weight.permuted = permuted && weight.shape.size() > 1;
      }
    }
    Resumed resumed{Player(std::move(again), trial_.evaluations, stopped.at)};
    resumed.player.run().load(stopped.checkpoint);
    resumed.loaded = resumed.player.run().state();
    resumed.lost = losses(stopped.state, resumed.loaded);
    return resumed;
  }

  /// `thorough` adds the last stop.
  Outcome run(bool thorough = false) {
    Outcome outcome;
    const std::int64_t steps = reach(usual_steps);
    if (end_) outcome.skip(Reason::threw, "the later steps", end_->what());
    for (const std::int64_t at : {steps > later_stop ? later_stop : late_step, early_stop, last_stop}) {
      if (at == last_stop && (!thorough || reach(at + steps_after) <= at)) break;
      const std::string situation = phrase("resumed at step {}", at);
      try {
        resume_at(outcome, at, situation);
      } catch (const LayerError& error) {
        const Thrown thrown{error, Chooser::own_rule, situation};
        if (!counts_against(thrown)) return not_measured(Reason::unsupported, error.what());
        enter_throw(outcome, thrown);
      }
      if (outcome.failed()) break;
    }
    return outcome;
  }

  const Trajectory& unbroken() { return unbroken_.trajectory(); }

 private:
  struct Departure {
    std::int64_t step;
    const StateEntry* entry;
    double gap;
  };

  /// `repeat` is a second unbroken run. Where it too departs, only a far larger gap counts.
  std::optional<Departure> departure(const Trajectory& actual, const Trajectory* repeat = nullptr) {
    for (const auto& [step, seen] : actual.weights) {
      for (const StateEntry& entry : unbroken().weights.at(step)) {
        const double gap = gap_between(entry, counterpart(seen, entry));
        if (gap > 0 && (repeat == nullptr || gap > 16 * noise(entry, *repeat)))
          return Departure{step, &entry, gap};
      }
    }
    return std::nullopt;
  }

  /// Zero for a run that repeats. Otherwise even a tensor that happened to repeat may be off by its rounding.
  double noise(const StateEntry& entry, const Trajectory& repeat) {
    if (!departure(repeat)) return 0;
    double most = 0;
    for (const double value : entry.values) most = std::max(most, epsilon(entry.dtype) * std::abs(value));
    for (const auto& [step, seen] : repeat.weights) {
      if (const StateEntry* same = counterpart(unbroken().weights.at(step), entry))
        most = std::max(most, gap_between(*same, counterpart(seen, entry)));
    }
    return most;
  }

  std::optional<Departure> follow(Resumed& resumed) {
    resumed.player.advance_to(reach(std::max(usual_steps, resumed.player.position() + steps_after)));
    if (!departure(resumed.player.trajectory()) && !std::ranges::all_of(resumed.lost, &Loss::is_scratch))
      resumed.player.advance_to(reach(patient_steps * trial_.search.effort));
    return departure(resumed.player.trajectory());
  }

  void resume_at(Outcome& outcome, std::int64_t at, const std::string& situation) {
    const Stopped stopped = stop(at);
    std::uint64_t seed = script_.setup.seed + 1;
    Resumed resumed = resume(stopped, seed);
    std::optional<Departure> departed = follow(resumed);
    if (departed && script_.trainer->is_loop()) {
      // What the case function draws and gives to no part, such as its data, is not the checkpoint's to hold.
      Resumed same_seed = resume(stopped, script_.setup.seed);
      if (losses(same_seed.loaded, resumed.loaded).empty()) {
        seed = script_.setup.seed;
        resumed = std::move(same_seed);
        departed = follow(resumed);
        outcome.absorb(
            {.not_tried = {
                 {Reason::random, "a build under another seed",
                  "the steps use random values that the case function draws and that no part holds"}}});
      }
    }
    if (!departed) {
      outcome.verified = true;
      if (script_.trainer->is_loop() && at == later_stop && !resumed.lost.empty())
        look_beside_the_checkpoint(outcome, stopped, situation);
      return;
    }
    Player repeat(script_, trial_.evaluations);
    repeat.advance_to(resumed.player.position());
    departed = departure(resumed.player.trajectory(), &repeat.trajectory());
    if (!departed) {
      outcome.skip(Reason::random, situation, "two unbroken runs under one seed differ about as much");
      return;
    }
    rank(resumed.lost, stopped, seed, departed->step);
    outcome = {.findings = {explain(*departed, resumed.lost, situation)}};
  }

  /// What a resumed run and an unbroken one hold after so many steps.
  std::pair<State, State> states_at(std::int64_t step, const Stopped& stopped, std::uint64_t seed) const {
    Resumed resumed = resume(stopped, seed);
    resumed.player.advance_to(step);
    Player whole(script_, trial_.evaluations);
    whole.advance_to(step);
    return {resumed.player.run().state(), whole.run().state()};
  }

  /// Puts the likeliest cause first. What the steps put right before the runs part is none, and an attribute
  /// that the load itself has set is seldom one.
  void rank(std::vector<Loss>& lost, const Stopped& stopped, std::uint64_t seed,
            std::int64_t departure) const {
    if (lost.size() < 2) return;
    Script fresh = script_;
    fresh.setup.seed = seed;
    const State as_built = Player(fresh, trial_.evaluations).run().state();
    const State loaded = resume(stopped, seed).loaded;
    const auto [actual, expected] = states_at(departure - 1, stopped, seed);
    const auto differs = [](const State& one, const State& other, const Loss& loss) {
      const StateEntry* entry = counterpart(one, loss.entry);
      return entry != nullptr && gap_between(*entry, counterpart(other, *entry)) > 0;
    };
    std::ranges::stable_sort(lost, {}, [&](const Loss& loss) {
      return std::pair(!differs(expected, actual, loss),
                       !loss.entry.saved && differs(as_built, loaded, loss));
    });
  }

  /// A tensor that training builds up, that no checkpoint holds and that no saved tensor depends on, such as
  /// an average of the weights. Scratch space is overwritten by the next steps, and data never moves.
  void look_beside_the_checkpoint(Outcome& outcome, const Stopped& stopped, const std::string& situation) {
    const std::int64_t end = reach(usual_steps);
    const State loaded = resume(stopped, script_.setup.seed).loaded;
    const auto [actual, expected] = states_at(end, stopped, script_.setup.seed);
    const auto departs = [](const StateEntry& entry, const State& state) {
      const StateEntry* other = counterpart(state, entry);
      return other != nullptr && other->shape == entry.shape && gap_between(entry, other) > 0;
    };
    for (const StateEntry& entry : expected) {
      if (entry.saved || (entry.shape.empty() && !entry.registered) || entry.type == "generator" ||
          !departs(entry, stopped.state) || !departs(entry, actual) ||
          !departs(*counterpart(stopped.state, entry), loaded))
        continue;
      // Scratch space of a run that does not repeat differs too, but by no more than between two unbroken
      // runs.
      const double gap = gap_between(entry, counterpart(actual, entry));
      if (gap <= 16 * gap_between(entry, counterpart(stop(end).state, entry))) continue;
      Finding finding =
          explain({end, &entry, gap}, {{entry, name_of(entry) + " is not in the checkpoint"}}, situation);
      if (!entry.registered) finding.exemption = exemptions::plain_attribute;
      outcome.findings.push_back(std::move(finding));
      if (entry.registered) return;
    }
  }

  Finding explain(const Departure& departed, const std::vector<Loss>& lost,
                  const std::string& situation) const {
    const StateEntry& entry = *departed.entry;
    std::vector<std::string> texts(lost.size());
    std::ranges::transform(lost, texts.begin(), &Loss::text);
    const std::string departs = phrase("after step {} {} is {:.3g} from the unbroken run's", departed.step,
                                       name_of(entry), departed.gap);
    const bool is_loop = script_.trainer->is_loop();
    return {.tensor = entry.name.empty() ? entry.owner : entry.owner + "." + entry.name,
            .kind = kinds::differs,
            .message = situation + ", " + (lost.empty() ? "" : listed(texts, 3) + "; ") + departs,
            .hint = !lost.empty() ? phrase("the checkpoint does not bring back all the state of {}",
                                           is_loop ? lost.front().entry.owner : "the optimiser")
                    : is_loop
                        ? "every part looks restored, so the state is elsewhere: in a variable of the step, "
                          "in gradients that accumulate, or in an object that was not given as a part"
                        : "the optimiser keeps state that its checkpoint does not hold",
            .stage = is_loop && !lost.empty() ? lost.front().entry.owner : "",
            .shape = entry.shape};
  }

  Script script_;
  const Trial& trial_;
  Player unbroken_;
  std::optional<LayerError> end_;
};

void resume_in_another_layout(Outcome& outcome, UsualRun& usual, const ResumeCheck& check) {
  const std::string situation = phrase("resumed at step {} into transposed parameters", later_stop);
  Script permuted = usual.script();
  for (Weight& weight : permuted.weights()) weight.permuted = weight.shape.size() > 1;
  bool takes_layout = false;
  attempt(outcome, situation,
          [&] { takes_layout = !usual.baseline.compare(play(permuted, usual.trial)).difference; });
  if (!takes_layout || usual.is_random())
    return outcome.skip(Reason::unsupported, situation, "the steps depend on the layout or on the seed");
  Outcome own;
  try_situation(own, situation, [&] {
    Resumed resumed = check.resume(check.stop(later_stop), permuted.setup.seed + 1, /*permuted=*/true);
    resumed.player.advance_to(permuted.steps);
    usual.baseline.expect(
        own, resumed.player.trajectory(),
        {kinds::layout, situation,
         "the loaded state keeps its old strides, and the step takes them to be the parameter's"});
  });
  own.resolutions.clear();  // The resume itself is exact.
  outcome.absorb(std::move(own));
}

void resume_in_bfloat16(Outcome& outcome, const UsualRun& usual) {
  // These engines compute in float32 alone, and would hand every step to the host.
  if (std::ranges::count(bundled_engines, usual.trial.engine) > 0) return;
  const std::string situation = "with bfloat16 parameters";
  Script script = usual.script();
  for (Weight& weight : script.weights()) {
    weight.dtype = Dtype::bfloat16;
    round_to(weight.dtype, weight.values);
  }
  attempt(outcome, situation, [&] {
    for (Finding& finding : ResumeCheck(script, usual.trial).run().findings) {
      finding.message = situation + ", " + finding.message;
      finding.exemption = exemptions::narrow_weights;
      outcome.findings.push_back(std::move(finding));
    }
  });
}

void resume_with_groups(Outcome& outcome, const UsualRun& usual) {
  const std::string situation = "with two groups and a parameter that has had no gradient yet";
  Script script = usual.script();
  const Weight last = script.weights().back();
  script.weights().pop_back();
  script.setup.groups.push_back({{last}});
  script.first_gradient[script.weights().front().name] = late_step;
  attempt(outcome, situation, [&] {
    for (Finding& finding : ResumeCheck(script, usual.trial).run().findings) {
      finding.message = situation + ", " + finding.message;
      outcome.findings.push_back(std::move(finding));
    }
  });
}

}  // namespace

Outcome check_optimizer_resume(UsualRun& usual) {
  ResumeCheck check(usual.script(), usual.trial);
  Outcome outcome = check.run(/*thorough=*/true);
  if (!outcome.verified || outcome.failed()) return outcome;
  resume_with_groups(outcome, usual);
  resume_in_another_layout(outcome, usual, check);
  resume_in_bfloat16(outcome, usual);
  return outcome;
}

Outcome check_loop_resume(Trainer& loop, const Trial& trial) {
  ResumeCheck check({.trainer = &loop, .setup = {.seed = trial.seed}, .key = trial.key()}, trial);
  check.reach(usual_steps);
  const State& first = check.unbroken().weights.begin()->second;
  const State& last = check.unbroken().weights.rbegin()->second;
  for (const StateEntry& entry : last) {
    const StateEntry* earlier = counterpart(first, entry);
    if (has_nan(entry) && (earlier == nullptr || !has_nan(*earlier)))
      return {.error =
                  phrase("{} becomes NaN in the unbroken run, so nothing can be compared", name_of(entry))};
  }
  const auto moved = [&](const StateEntry& entry) {
    return !entry.shape.empty() && gap_between(entry, counterpart(first, entry)) > 0;
  };
  if (std::ranges::none_of(last, moved))
    return {.error = "the steps change no tensor of any part, or make it NaN; give the model as a part"};
  return check.run(/*thorough=*/true);
}

}  // namespace gradgate
