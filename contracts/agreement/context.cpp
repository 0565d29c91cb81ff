// Gradients that are right alone stay right in a model.
#include <algorithm>
#include <bit>
#include <cmath>

#include "contracts/agreement/agreement.h"
#include "contracts/support/redraw.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

bool holds_nan(const Observation& observation) {
  return std::ranges::any_of(
      observation, [](const Reading& reading) { return reading.values->summarise().nan.count > 0; });
}

/// Writes other values to the inputs, behind the rig's back, and returns the slots that it wrote.
std::vector<std::size_t> write_other_inputs(const Rig& rig, Subject& subject) {
  std::vector<std::size_t> written;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (!slot.is_input() || slot.float8 || slot.size() == 0 || has_order(slot, *rig.point(i))) continue;
    const Key key = rig.trial().key().fork("other call");
    if (slot.dtype == Dtype::integer) {
      Values values = values_of(*rig.point(i));
      std::rotate(values.begin(), values.begin() + 1, values.end());
      subject.write(i, 0, values, Route::in_place);
    } else if (slot.role == Role::input) {
      subject.displace(i, *rig.point(i), {Motion::shrink, rig.direction_in(key, rig.whole(i)), 0.3},
                       Route::in_place);
    }
    written.push_back(i);
  }
  return written;
}

class Situations {
 public:
  explicit Situations(const Trial& trial) : trial_(trial), rig_(settled(trial, Twin::shipped)) {
    forward_ = jitter(rig_, first_point(trial));
    upstream_ = random_upstream(forward_, trial.key());
    rig_.backward(upstream_);
    alone_ = gradients_of(rig_);
    most_ = is_costly(rig_.slots()) ? 2 : 8;
  }

  Outcome run() {
    if (alone_.empty()) return {.vacuous = "no tensor gets a gradient"};
    if (holds_nan(alone_))
      return {.blocked = Blocked{Owner::finite, "a gradient holds NaN, which cannot be compared"}};
    // Whatever differs now would be blamed on each situation in turn.
    if (!compare(alone_, gradients(upstream_), rounding()).same()) {
      return {.blocked = Blocked{Owner::purity, "the gradients do not repeat under one seed"}};
    }
    attempt("its tensors are shared with a neighbour", kinds::overwritten, [&] { share_tensors(); });
    // What it overwrites would spoil the other situations too.
    if (outcome_.failed()) return std::move(outcome_);
    attempt("a second instance runs before backward", kinds::second_instance, [&] { run_second_instance(); });
    if (rig_.subject().has_tape()) {
      attempt("the layer is called twice before backward", kinds::called_twice, [&] { call_twice(); });
      leave_outputs_unused();
      ask_for_fewer_gradients();
      pass_one_tensor_twice();
      attempt("its graph is differentiated twice", kinds::differentiated_twice,
              [&] { differentiate_twice(); });
      // Last, since an output may be a tensor that the layer keeps.
      attempt("the caller changes an output in place", kinds::output_changed, [&] { change_outputs(); });
    }
    if (cut_short_)
      outcome_.skip(Reason::budget, "some tensors in each situation", "the layer has many or large tensors");
    return std::move(outcome_);
  }

 private:
  Observation gradients(const std::vector<Values>& upstream) {
    rig_.forward();
    rig_.backward(upstream);
    return gradients_of(rig_);
  }

  RoundingSamples rounding() {
    return nudged(rig_, [this] { return gradients(upstream_); });
  }

  void attempt(std::string when, Kind kind, const std::function<void()>& situation) {
    when_ = std::move(when);
    if (std::ranges::count(outcome_.findings, kind.name, &Finding::kind) == 0)
      gradgate::attempt(outcome_, "when " + when_, situation, {.kind = kind});
  }

  /// One failure of each kind is enough.
  void expect(const Observation& expected, const Observation& actual, Kind kind, std::string hint,
              const RoundingSamples& samples) {
    if (std::ranges::count(outcome_.findings, std::string(kind), &Finding::kind) > 0 || holds_nan(expected))
      return;
    expect_same(outcome_, expected, actual, samples,
                Complaint{kind, "right alone, but wrong when " + when_, std::move(hint)});
  }

  /// A forward and backward on other values and draws. The rig does not undo what its last forward left.
  void call_again(Subject& subject, bool keep_last) {
    const std::vector<std::size_t> written = write_other_inputs(rig_, subject);
    const auto put_back = [&] {
      for (const std::size_t slot : written)
        subject.restore(slot, *rig_.point(slot), rig_.whole(slot).range, Route::in_place);
    };
    Pass pass = trial_.pass();
    ++pass.seed;
    pass.keep_last = keep_last;
    ++*trial_.evaluations;
    try {
      subject.backward(random_upstream(subject.forward(pass), trial_.key().fork("other call")), {});
    } catch (const LayerError&) {
      put_back();
      throw;
    }
    put_back();
  }

  void share_tensors() {
    Subject& subject = rig_.subject();
    rig_.forward();
    rig_.backward(upstream_, {.watch = true});
    // Without a tape, a layer may own the memory of its gradients, and fill it again.
    if (subject.has_tape()) {
      if (trial_.declared.flush) subject.flush_caches();
      attempt(when_, kinds::called_twice, [&] { call_again(subject, false); });
    }
    for (const Shared& shared : subject.overwritten()) {
      Finding finding{.tensor = shared.name, .kind = kinds::overwritten};
      if (shared.as == Shared::As::upstream) {
        finding.message =
            "right alone, but backward overwrites this output's upstream gradient, which a residual branch "
            "shares";
        finding.hint = "write the result to memory of its own" + if_meant(trial_, "writes_upstream");
      } else if (shared.as == Shared::As::input) {
        if (trial_.declared.writes_inputs) continue;
        finding.message =
            "right alone, but backward overwrites this input, which the layer before may have saved for its "
            "own backward";
        finding.hint = "write the result to memory of its own" + if_meant(trial_, "writes_inputs");
      } else {
        finding.message =
            "right alone, but the gradient that backward returns is overwritten afterwards, while the layer "
            "before may still hold it";
        finding.hint = "look for a workspace that is kept between calls, and return a new tensor";
      }
      outcome_.findings.push_back(std::move(finding));
    }
  }

  void run_second_instance() {
    Rig other = settled(trial_, Twin::reseeded);
    displace(other, trial_.key().fork("other instance"), {.inputs = 0.3});
    Pass pass = trial_.pass();
    ++pass.seed;
    rig_.forward();
    other.forward(pass);
    rig_.backward(upstream_);
    expect(alone_, gradients_of(rig_), kinds::second_instance,
           "look for state that instances share: a global, a static, or an attribute of the class",
           rounding());
  }

  void call_twice() {
    Subject& subject = rig_.subject();
    rig_.forward();
    call_again(subject, true);
    rig_.backward(upstream_);
    expect(alone_, gradients_of(rig_), kinds::called_twice,
           "look for state kept on the module and not in ctx", rounding());
  }

  /// The first few of many.
  template <class Item>
  std::vector<Item> affordable(std::vector<Item> items) {
    cut_short_ = cut_short_ || items.size() > most_;
    items.resize(std::min(items.size(), most_));
    return items;
  }

  void leave_outputs_unused() {
    std::vector<std::size_t> used;
    for (std::size_t i = 0; i < upstream_.size(); ++i) {
      if (!upstream_[i].empty()) used.push_back(i);
    }
    if (used.size() < 2) return;
    for (const std::size_t output : affordable(used)) {
      for (const bool alone : {false, true}) {
        if (alone && used.size() == 2) break;
        std::vector<Values> zeros = upstream_;
        std::vector<Values> absent = upstream_;
        for (const std::size_t other : used) {
          if ((other == output) == alone) continue;
          std::ranges::fill(zeros[other], 0);
          absent[other].clear();
        }
        const std::string& name = forward_.outputs[output].name;
        attempt(alone ? phrase("only {} is used", name) : phrase("{} is not used", name),
                kinds::unused_output, [&] {
                  const auto look = [&] { return gradients(zeros); };
                  const Observation expected = look();
                  expect(expected, gradients(absent), kinds::unused_output,
                         "treat an upstream gradient that is missing as zeros", nudged(rig_, look));
                });
      }
    }
  }

  /// Each input, all inputs, and each parameter; or, of many, those with one bit of their place set or clear.
  std::vector<std::vector<std::size_t>> sets_to_freeze() {
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> weights;
    for (const std::size_t slot : rig_.differentiable())
      (rig_.slots()[slot].is_input() ? inputs : weights).push_back(slot);
    std::vector<std::vector<std::size_t>> sets;
    if (inputs.size() > 1 && !weights.empty()) sets.push_back(inputs);
    for (const std::vector<std::size_t>& slots : {inputs, weights}) {
      const bool few = slots.size() <= most_;
      std::vector<std::vector<std::size_t>> chosen(few ? slots.size() : 2 * std::bit_width(slots.size() - 1));
      for (std::size_t set = 0; set < chosen.size(); ++set) {
        for (std::size_t i = 0; i < slots.size(); ++i) {
          if (few ? i == set : (i >> (set / 2) & 1) == set % 2) chosen[set].push_back(slots[i]);
        }
      }
      std::ranges::move(affordable(std::move(chosen)), std::back_inserter(sets));
    }
    std::erase_if(sets, [&](const auto& set) { return set.size() == inputs.size() + weights.size(); });
    return sets;
  }

  void ask_for_fewer_gradients() {
    const auto first_input = std::ranges::find(rig_.slots(), Role::input, &Slot::role) - rig_.slots().begin();
    for (const std::vector<std::size_t>& frozen : sets_to_freeze()) {
      std::vector<std::string> names(frozen.size());
      std::ranges::transform(frozen, names.begin(),
                             [&](std::size_t slot) { return rig_.slots()[slot].name; });
      attempt(
          phrase("{} need{} no gradient", listing(names), names.size() == 1 ? "s" : ""),
          kinds::partial_gradient, [&] {
            Pass pass = trial_.pass();
            pass.without_gradient = frozen;
            const Forward forward = rig_.forward(pass);
            // What goes wrong only in a model's first layer is the business of `tape`.
            const bool first_layer = std::ranges::count(frozen, first_input) > 0;
            try {
              rig_.backward(upstream_);
            } catch (const LayerError& error) {
              if (!first_layer || !counts_against({error})) throw;
              outcome_.blocked = {Owner::tape, phrase("the backward throws when {}", when_)};
              return;
            }
            Observation expected = alone_;
            Observation actual = gradients_of(rig_);
            const auto is_frozen = [&](const Reading& reading) {
              return std::ranges::count(names, reading.name) > 0;
            };
            std::erase_if(actual, is_frozen);
            std::erase_if(expected, [&](const Reading& reading) {
              return is_frozen(reading) ||
                     (first_layer && std::ranges::count(actual, reading.name, &Reading::name) == 0);
            });
            // Another kernel may be chosen, and draw other numbers.
            const auto look = [&] { return outputs_of(rig_.forward()); };
            if (expected.empty()) return;
            if (const Comparison outputs =
                    compare(outputs_of(forward_), outputs_of(forward), nudged(rig_, look));
                !outputs.same()) {
              if (draws(rig_))
                return outcome_.skip(Reason::random, "when " + when_, "the layer then draws other numbers");
              outcome_.findings.push_back(about(
                  outputs.differences.front(), kinds::partial_gradient, "the forward differs when " + when_,
                  "look for a branch on requires_grad that computes something else"));
              return;
            }
            expect(expected, actual, kinds::partial_gradient,
                   "look for a value that only the branch of another tensor's gradient computes, or a wrong "
                   "index into needs_input_grad",
                   rounding());
          });
    }
  }

  void pass_one_tensor_twice() {
    std::vector<std::array<std::size_t, 2>> pairs;
    for (const std::size_t second : rig_.differentiable()) {
      for (const std::size_t first : rig_.differentiable()) {
        const Slot& one = rig_.slots()[first];
        const Slot& other = rig_.slots()[second];
        if (first < second && one.is_input() && other.is_input() && one.shape == other.shape &&
            one.dtype == other.dtype)
          pairs.push_back({first, second});
      }
    }
    if (trial_.declared.writes_inputs) return;
    for (const std::array<std::size_t, 2>& pair : affordable(pairs)) {
      const SnapshotPtr kept = rig_.point(pair[1]);
      rig_.assign(pair[1], rig_.point(pair[0]));
      attempt(phrase("one tensor is passed as both {} and {}", rig_.slots()[pair[0]].name,
                     rig_.slots()[pair[1]].name),
              kinds::aliased_inputs, [&] { compare_with_copies(pair); });
      rig_.assign(pair[1], kept);
    }
  }

  void compare_with_copies(const std::array<std::size_t, 2>& pair) {
    const Slot& first = rig_.slots()[pair[0]];
    const std::string& second = rig_.slots()[pair[1]].name;
    const std::vector<Values> upstream = random_upstream(rig_.forward(), trial_.key());
    Observation expected = gradients(upstream);
    const Values of_second = values_of(*rig_.gradient(pair[1]));
    Pass pass = trial_.pass();
    pass.passed_twice = pair;
    rig_.forward(pass);
    rig_.backward(upstream);
    Observation actual = gradients_of(rig_);
    // The sum may cancel, so the second's share is taken away, and the rest is judged at the first's size.
    Values rest = values_of(*rig_.gradient(pair[0]));
    add_scaled(rest, -1, of_second);
    const bool has_share = std::ranges::count(expected, first.name, &Reading::name) > 0;
    std::erase_if(expected, [&](const Reading& reading) { return reading.name == second; });
    std::erase_if(
        actual, [&](const Reading& reading) { return reading.name == second || reading.name == first.name; });
    if (has_share) actual.push_back({Quantity::gradient, first.name, first.shape, first.dtype, hold(rest)});
    if (!std::isfinite(norm(of_second))) return;
    // A share that is added to a much larger one loses digits, so each sample's is too.
    const auto sample = [&] {
      Observation seen = gradients(upstream);
      const auto share = std::ranges::find(seen, first.name, &Reading::name);
      if (share == seen.end()) return seen;
      Values sum = values_of(*share->values);
      add_scaled(sum, 1, of_second);
      round_to(first.dtype, sum);
      add_scaled(sum, -1, of_second);
      share->values = hold(sum);
      return seen;
    };
    expect(expected, actual, kinds::aliased_inputs,
           "look for a shortcut for identical arguments, or a write to one of them", nudged(rig_, sample));
  }

  void differentiate_twice() {
    rig_.forward();
    rig_.backward(upstream_, {.retain = true});
    rig_.backward(upstream_);
    expect(alone_, gradients_of(rig_), kinds::differentiated_twice,
           "the first backward changes what the forward saved; leave it as it is, or mark it so that "
           "autograd refuses",
           rounding());
  }

  void change_outputs() {
    rig_.forward();
    try {
      rig_.backward(upstream_, {.change_outputs = true});
    } catch (const LayerError& error) {
      return enter_throw(outcome_,
                         {error, Chooser::misuse, "when " + when_, {.kind = kinds::output_changed}});
    }
    expect(alone_, gradients_of(rig_), kinds::output_changed,
           "the output is kept where autograd does not watch it; use save_for_backward", rounding());
  }

  const Trial& trial_;
  Rig rig_;
  Forward forward_;
  std::vector<Values> upstream_;
  Observation alone_;
  std::size_t most_ = 0;
  bool cut_short_ = false;
  std::string when_;
  Outcome outcome_;
};

Outcome check_trial(const Trial& trial) {
  if (trial.stale)
    return {.blocked = Blocked{Owner::cache, "a warm instance differs from a cold one",
                               Blocked::Otherwise::not_measured}};
  if (trial.throws_when_warm) return {.blocked = Blocked{Owner::purity, "the layer throws once it is warm"}};
  return Situations(trial).run();
}

}  // namespace

Outcome check_context(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
