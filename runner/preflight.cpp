#include "runner/preflight.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "contracts/support/cold_twin.h"
#include "harness/base/phrase.h"
#include "harness/state/jitter.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// The inputs to hold constant so that a forward and backward run and still give some gradient.
std::vector<std::string> refused_inputs(Trial trial) {
  const auto runs_without = [&trial](const std::vector<std::string>& inputs) {
    trial.refused = inputs;
    try {
      Rig rig = settled(trial, Twin::shipped);
      return std::ranges::count(observe(rig), Quantity::gradient, &Reading::quantity) > 0;
    } catch (const LayerError&) {
      return false;
    }
  };
  std::vector<std::string> inputs;
  for (const Slot& slot : trial.build(Twin::shipped)->slots()) {
    if (slot.role == Role::input) inputs.push_back(slot.name);
  }
  // Hold all of them, or all but one, then release each that can be released.
  std::vector<std::string> held = inputs;
  bool runs = runs_without(held);
  for (const std::string& input : inputs) {
    std::vector<std::string> fewer = held;
    std::erase(fewer, input);
    if (!runs_without(fewer)) continue;
    held = fewer;
    runs = true;
  }
  return runs ? held : std::vector<std::string>();
}

Traits traits_of(const Forward& forward, bool forward_only) {
  Traits traits = forward.traits;
  for (const Output& output : forward.outputs) {
    if (output.claims_gradient || forward_only) traits.granted = coarser(traits.granted, output.dtype);
  }
  traits.narrowest = coarser(traits.narrowest, traits.granted);
  return traits;
}

/// A layer that was built in eval mode may use its estimators only in training.
void add_estimators_of_training(Traits& traits, const Trial& trial) try {
  Pass pass = trial.pass();
  pass.mode = Mode::train;
  pass.inspect = true;
  const Traits training = Rig(trial, Twin::shipped).settle(pass).traits;
  if (traits.straight_through.empty()) traits.straight_through = training.straight_through;
  if (!traits.straight_through.empty()) traits.automatic_backward &= training.automatic_backward;
} catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the contracts report it.
}

std::map<std::string, Dtype> floating_types(const std::vector<Slot>& slots) {
  std::map<std::string, Dtype> types;
  for (const Slot& slot : slots) {
    if (slot.dtype != Dtype::integer && slot.role != Role::buffer) types[slot.name] = slot.dtype;
  }
  return types;
}

void forward_and_backward(Rig& rig, const Pass& pass) {
  rig.backward(random_upstream(rig.forward(pass), rig.trial().key()));
}

/// As it does if the layer keeps a result whose graph the first backward freed.
bool second_backward_throws(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  forward_and_backward(rig, trial.pass());
  try {
    forward_and_backward(rig, trial.pass());
    return false;
  } catch (const LayerError&) {
    return true;
  }
}

/// No rounding puts a quarter of the finite elements off by a tenth of their typical size, unless they are
/// the tails of a function and far below its other values, or all that is left of `terms` that cancel.
bool mostly_unlike(const Values& narrow, const Values& wide, double epsilon, double terms) {
  const double typical = std::max(typical_magnitude(narrow), 10 * epsilon * largest_magnitude(narrow));
  const double residue = 8 * epsilon * terms;
  std::size_t unlike = 0;
  for (std::size_t i = 0; i < narrow.size(); ++i) {
    unlike += ordinary(narrow[i]) &&
              !(std::abs(wide[i] - narrow[i]) <= residue + 0.1 * std::max(typical, std::abs(narrow[i])));
  }
  return 4 * unlike > narrow.size();
}

/// The outputs, and the gradients along one direction. Two passes that give the same one are the same.
Values fingerprint(Rig& rig, const Pass& pass) {
  const Forward forward = rig.forward(pass);
  const Key key = rig.trial().key();
  rig.backward(random_upstream(forward, key));
  Values numbers;
  for (const Output& output : forward.outputs) {
    numbers.insert(numbers.end(), output.values.begin(), output.values.end());
    numbers.push_back(output.claims_gradient);
  }
  for (const std::size_t slot : rig.differentiable()) {
    numbers.push_back(rig.has_gradient(slot) ? rig.project_gradient(slot, {&key, 1}).front() : INFINITY);
  }
  return numbers;
}

/// Whether, after its weights change and with the trial's flush, a warm instance differs from a cold one. The
/// cold one is made at the first call, and never holds other weights than those that the warm one changes to.
bool is_stale(Rig& warm, TemporaryMove& elsewhere, std::optional<Rig>& cold, const Pass& pass) {
  warm.forward(pass);
  elsewhere.cross();
  const Observation seen = outputs_of(warm.forward(pass));
  if (!cold) cold.emplace(cold_twin(warm)).adopt(warm);
  const bool stale = !same(outputs_of(cold->forward(pass)), seen);
  elsewhere.cross();
  return stale;
}

}  // namespace

Preflight::Preflight(const Case& checked, const std::string& engine, const RunOptions& options)
    : configured_(options.known_failures),
      lends_(options.flush && options.contracts.size() != 1),
      strict_(options.strict) {
  Trial trial{.checked = &checked,
              .evaluations = &evaluations_,
              .engine = engine,
              .seed = options.seed,
              .parameters = options.parameters,
              .flush = options.flush,
              .explain = options.explain};
  std::unique_ptr<Subject> subject = trial.build(Twin::shipped);
  trial.declared = subject->declarations();
  std::vector<KnownFailure>& known = trial.declared.known_failures;
  // A misspelt contract would otherwise declare nothing, in silence.
  for (const KnownFailure& failure : known) contract_named(failure.contract);
  for (const auto& [kind, reason] : trial.declared.expected_warnings) require_expectable(kind);
  known.insert(known.end(), configured_.begin(), configured_.end());
  std::erase_if(known, [&](const KnownFailure& failure) {
    return !failure.engines.empty() && std::ranges::count(failure.engines, engine) == 0;
  });
  if (dynamic_cast<Trainer*>(subject.get()) != nullptr) {
    trial.declared.options.clear();  // Its contract `options` runs each value itself.
    trials_ = {trial};
    trainer_ = std::move(subject);
    return;
  }
  trial.shipped_types = floating_types(subject->slots());
  std::vector modes{subject->mode()};
  if (modes.front()) modes.emplace_back(modes.front() == Mode::train ? Mode::eval : Mode::train);
  for (const std::optional<Mode>& mode : modes) {
    trial.mode = mode;
    for (trial.example = 0; trial.example < trial.declared.examples; ++trial.example)
      trials_.push_back(trial);
  }
  first_.emplace(trials_.at(0), std::move(subject));
  for (std::size_t example = 0; example < declared().examples; ++example) find_refused_inputs(example);
}

bool Preflight::is_of(const Case& checked, const std::string& engine, const RunOptions& options) const {
  const Trial& trial = trials_.front();
  const auto parts = [](const KnownFailure& known) {
    return std::tie(known.contract, known.reason, known.engines, known.tensors);
  };
  return std::ranges::equal(configured_, options.known_failures, {}, parts, parts) &&
         trial.checked == &checked && trial.engine == engine && trial.seed == options.seed &&
         trial.parameters == options.parameters && trial.flush == options.flush &&
         trial.explain == options.explain && strict_ == options.strict;
}

Trials Preflight::trials_for(const Contract& contract) {
  const bool measures_slopes = contract.when_stale == WhenStale::goes_cold;
  if (contract.when_stale != WhenStale::unaffected) find_warm_behaviour();
  first_.reset();
  // Backwards, so that the first example's instance is the one that is handed on.
  for (std::size_t example = declared().examples; measures_slopes && example-- > 0;) {
    if (!no_float64_.contains(example)) no_float64_[example] = why_float64_is_unsound(trials_[example]);
  }
  Trials trials = trials_;
  for (Trial& trial : trials) {
    if (contract.when_stale == WhenStale::unaffected) continue;
    trial.stale = stale_;
    trial.throws_when_warm = throws_when_warm_;
    if (!measures_slopes) continue;
    trial.no_float64 = no_float64_.at(trial.example);
    trial.cold = trial.flush && (stale_ || throws_when_warm_);
  }
  if (measures_slopes && ignores_mode_) trials.resize(declared().examples);
  return trials;
}

Outcome Preflight::check(const Contract& contract, const Trials& trials) {
  if (!knows_warm_behaviour_ || stale_ || throws_when_warm_) return contract.check(trials);
  Trials borrowing = trials;
  for (Trial& trial : borrowing) trial.pool = &pool_;
  const std::int64_t evaluations = *trials.front().evaluations;
  pool_.begin_round(lends_);
  try {
    Outcome outcome = contract.check(borrowing);
    const bool clean = !outcome.failed() && !outcome.has(Severity::warning) && !outcome.undecided &&
                       !outcome.blocked && std::ranges::none_of(outcome.escaped, counts_against);
    // One fault tends to show in several contracts, and each would be run twice.
    lends_ = lends_ && !outcome.failed();
    if (!lends_) pool_.clear();
    if (clean || !pool_.has_lent()) return outcome;
  } catch (const LayerError&) {
    if (!pool_.has_lent()) throw;
  }
  pool_.clear();
  *trials.front().evaluations = evaluations;
  return contract.check(trials);
}

bool Preflight::misbehaves_when_warm() {
  find_warm_behaviour();
  return stale_ || throws_when_warm_;
}

void Preflight::require_outputs() const {
  if (!example_without_outputs_) return;
  throw std::runtime_error(
      phrase("the forward{} returns no tensor, so nothing can be checked; look for a missing return, or a "
             "result that is turned into a number or a list",
             declared().examples > 1 ? phrase(" of example {}", *example_without_outputs_ + 1) : ""));
}

std::string Preflight::advice_on(const Thrown& thrown) const {
  const auto found = advice_.find(thrown.place.example.value_or(1) - 1);
  return found == advice_.end() ? "" : found->second;
}

void Preflight::advise(const Trial& trial) {
  const std::vector<std::string> inputs = refused_inputs(trial);
  if (inputs.empty()) return;
  advice_[trial.example] = phrase("the backward runs if {} needs no gradient{}", listing(inputs),
                                  if_meant(trial, "constant", inputs));
}

Rig Preflight::warmed(std::size_t example) {
  if (example == 0 && first_) return *std::exchange(first_, std::nullopt);
  Rig rig = settled(trials_[example], Twin::shipped);
  forward_and_backward(rig, trials_[example].pass());
  return rig;
}

void Preflight::find_refused_inputs(std::size_t example) {
  try {
    Rig rig =
        example == 0 && first_ ? *std::exchange(first_, std::nullopt) : Rig(trials_[example], Twin::shipped);
    Pass first = rig.trial().pass();
    first.inspect = true;
    const auto types = floating_types(rig.slots());
    Forward forward = rig.settle(first);
    if (first.mode == Mode::eval) add_estimators_of_training(forward.traits, rig.trial());
    for (Trial& trial : trials_) {
      if (trial.example != example) continue;
      trial.shipped_types = types;
      trial.traits = traits_of(forward, declared().forward_only);
    }
    if (forward.outputs.empty()) {
      example_without_outputs_ = example;
      return;
    }
    rig.backward(random_upstream(forward, rig.trial().key()));
    if (example == 0) first_.emplace(std::move(rig));
    first_forwards_[example] = std::move(forward);
  } catch (const LayerError& error) {
    if (!may_refuse_an_input(error)) {
      if (error.phase == Phase::backward) advise(trials_[example]);
      return;
    }
    if (!trials_[example].refused.empty()) return;
    const std::vector<std::string> refused = refused_inputs(trials_[example]);
    for (Trial& trial : trials_) {
      if (trial.example == example) trial.refused = refused;
    }
    if (!refused.empty()) find_refused_inputs(example);
  }
}

void Preflight::find_warm_behaviour() {
  if (std::exchange(knows_warm_behaviour_, true)) return;
  std::size_t alike = 0;
  for (std::size_t example = 0; example < declared().examples; ++example) {
    try {
      alike += examine_warm(warmed(example));
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the contracts report it.
    }
  }
  ignores_mode_ = alike == declared().examples;
}

bool Preflight::examine_warm(Rig warm) {
  std::optional<TemporaryMove> elsewhere;
  const auto leave = [&] {
    elsewhere.emplace(displace(warm, warm.trial().key().fork("staleness"), {.frozen = true}));
  };
  std::optional<Rig> cold;
  std::vector<Values> fingerprints;
  for (const Trial& trial : trials_) {
    if (trial.example != warm.trial().example) continue;

    try {
      if (!fingerprints.empty()) forward_and_backward(warm, trial.pass());
      // Weights of 0 or 1 can hide a branch that only one mode takes.
      elsewhere ? elsewhere->cross() : leave();
      fingerprints.push_back(fingerprint(warm, trial.pass()));
    } catch (const LayerError&) {
      throws_when_warm_ = second_backward_throws(trial);
      fingerprints.push_back({NAN});
      warm = settled(warm.trial(), Twin::shipped);
      leave();
    }
    elsewhere->cross();
    stale_ = stale_ || is_stale(warm, *elsewhere, cold, trial.pass(true)) ||
             is_stale(warm, *elsewhere, cold, trial.pass(false));
    if (stale_ || throws_when_warm_) return false;
  }
  return fingerprints.size() == 2 && fingerprints[0] == fingerprints[1];
}

/// A kernel written for float32 may accept float64 tensors in the forward only,
/// or read their bytes as floats.
std::string Preflight::why_float64_is_unsound(const Trial& trial) {
  if (!first_forwards_.contains(trial.example) ||
      (trial.ships_wide() && trial.traits.narrowest == Dtype::float64))
    return "";
  std::optional<Rig> wide;
  Forward narrow;
  Forward forward;
  try {
    std::tie(wide, forward) = pool_.build(trial, Twin::float64);
    narrow =
        trial.engine == host_engine ? first_forwards_.at(trial.example) : Rig(trial, Twin::host).settle();
  } catch (const LayerError&) {
    return "";
  }
  double terms = 0;
  for (const std::size_t slot : wide->differentiable()) terms = std::max(terms, wide->typical(slot));
  for (const Output& output : forward.outputs) {
    const auto twin = std::ranges::find(narrow.outputs, output.name, &Output::name);
    if (twin == narrow.outputs.end() || twin->shape != output.shape) continue;
    if (mostly_unlike(twin->values, output.values, epsilon(twin->dtype), terms))
      return "in float64 the layer computes something else";
  }
  try {
    wide->backward(random_upstream(forward, trial.key()));
  } catch (const LayerError& error) {
    return phrase("in float64 the backward throws: {}", error.what());
  }
  wide->drop_gradients();
  if (!stale_ && !throws_when_warm_) pool_.hand_on(std::move(*wide));
  return "";
}

}  // namespace gradgate
