#include "contracts/gradients/gradient/layouts.h"

#include <algorithm>
#include <array>
#include <map>

#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/compare/repeats.h"
#include "harness/state/jitter.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

constexpr const char* ignores_strides =
    "a kernel reads memory without regard to strides; make the tensor contiguous first";

struct Arrangement {
  Layout inputs = Layout::contiguous;
  Layout upstream = Layout::contiguous;
};

std::string describe(Arrangement arrangement) {
  constexpr std::array names{"contiguous", "strided", "transposed", "broadcast"};
  return arrangement.inputs != Layout::contiguous
             ? phrase("the inputs are {}", names.at(static_cast<std::size_t>(arrangement.inputs)))
             : phrase("the upstream gradient is {}",
                      names.at(static_cast<std::size_t>(arrangement.upstream)));
}

/// Random where the projector measures. Its own upstream would magnify the tails of a function, in which the
/// kernels for two layouts may round quite differently.
std::vector<Values> unbalanced_upstream(const Projector& projector) {
  std::vector<Values> upstream = projector.upstream(0);
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    Values drawn(upstream[i].size());
    draw(projector.direction_key(0).fork(i), 0, drawn);
    for (std::size_t j = 0; j < drawn.size(); ++j) upstream[i][j] = upstream[i][j] == 0 ? 0 : drawn[j];
  }
  return upstream;
}

class LayoutCheck {
 public:
  LayoutCheck(Rig& rig, const Projector& projector)
      : rig_(rig), random_(unbalanced_upstream(projector)), uniform_(random_) {
    for (Values& upstream : uniform_) {
      // A masked element cannot be left out of a broadcast.
      if (std::ranges::count(upstream, 0.0) > 0) upstream.clear();
      std::ranges::fill(upstream, 1.0);
    }
  }

  Outcome run() {
    look_contiguous();
    for (const Layout layout : {Layout::strided, Layout::permuted}) {
      if (agrees_at_once({layout, layout})) continue;
      examine(random_, {.upstream = layout});
      if (!outcome_.failed()) examine(random_, {.inputs = layout});
      if (outcome_.failed()) return outcome_;
    }
    expected_.clear();
    if (std::ranges::any_of(uniform_, [](const Values& upstream) { return upstream.size() > 1; })) {
      examine(uniform_, {.upstream = Layout::broadcast});
    }
    return outcome_;
  }

 private:
  Observation look(const std::vector<Values>& upstream, Arrangement arrangement) {
    Pass pass = rig_.trial().pass();
    pass.inputs = arrangement.inputs;
    Observation observation = outputs_of(rig_.forward(pass));
    rig_.backward(upstream, {.upstream = arrangement.upstream});
    std::ranges::move(gradients_of(rig_), std::back_inserter(observation));
    return observation;
  }

  void look_contiguous() {
    expected_ = look(random_, {});
    for (const Reading& reading : expected_)
      levels_[{reading.quantity, reading.name}] = reading.values->summarise().level;
  }

  bool agrees_at_once(Arrangement arrangement) {
    try {
      return same(expected_, look(random_, arrangement));
    } catch (const LayerError&) {
      return false;
    }
  }

  std::vector<Difference> differences(const std::vector<Values>& upstream, Arrangement arrangement,
                                      double reach = 1) {
    const Observation expected = look(upstream, {});
    // The upstream gradient is nudged too, since that of a bias is its sum and follows nothing else.
    std::vector<Values> nearby = upstream;
    const auto contiguous = [&] {
      for (Values& values : nearby) add_scaled(values, epsilon_of(rig_), Values(values));
      return look(nearby, {});
    };
    std::vector<Difference> found =
        compare(expected, look(upstream, arrangement), nudged(rig_, contiguous, reach * epsilon_of(rig_)))
            .differences;
    // Under a uniform upstream whole gradients cancel, as after a softmax, and only rounding is left of them.
    std::erase_if(found, [&](const Difference& difference) { return is_negligible(difference, expected); });
    return found;
  }

  bool is_negligible(const Difference& difference, const Observation& expected) {
    const auto found = std::ranges::find_if(expected, [&](const Reading& reading) {
      return reading.quantity == difference.quantity && reading.name == difference.name;
    });
    const double level = found == expected.end() ? 0 : found->values->summarise().level;
    const double rounding =
        rounding_allowance(epsilon_of(rig_)) * levels_[{difference.quantity, difference.name}];
    return level <= rounding && difference.error <= 16 * rounding;
  }

  /// Random draws are laid down in memory order, so a random layer rightly differs with its inputs' layout.
  bool is_random() {
    Pass pass = rig_.trial().pass();
    const Observation first = outputs_of(rig_.forward(pass));
    for (int tries = 0; tries < 4; ++tries) {
      ++pass.seed;
      if (!same(first, outputs_of(rig_.forward(pass)))) return true;
    }
    return false;
  }

  std::optional<Difference> other_outputs(Arrangement arrangement) {
    Pass pass = rig_.trial().pass();
    pass.inputs = Layout::contiguous;
    const Observation contiguous = outputs_of(rig_.forward(pass));
    pass.inputs = arrangement.inputs;
    const std::vector<Difference> found =
        compare(contiguous, outputs_of(rig_.forward(pass)), nullptr).differences;
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  /// In this layout the forward computes something else. It may be meant to, as as_strided is, so what
  /// decides is whether backward matches the slopes of what it does compute.
  void examine_other_function(Arrangement arrangement, const Difference& difference) {
    Trial trial = rig_.trial();
    trial.inputs = arrangement.inputs;
    Rig rig = settled(trial, Twin::shipped);
    Survey survey(rig);
    const bool repeats = !unmeasurable(survey.point());
    const std::string lead = "the forward differs when " + describe(arrangement);
    for (const std::size_t slot :
         repeats ? failures_in(rig, survey.run(rig.differentiable())) : std::vector<std::size_t>()) {
      if (is_surrogate(trial, rig.slots()[slot])) continue;
      outcome_.findings.push_back(
          about(rig.slots()[slot], kinds::layout,
                phrase("{}, and backward does not match its slopes: {}", lead, difference.description),
                ignores_strides));
    }
    if (outcome_.failed()) return;
    if (repeats && is_random()) {
      // The slopes agree, and eval mode compares the forwards.
      if (trial.mode == Mode::train) return;
      return outcome_.skip(Reason::random, "the forward when " + describe(arrangement),
                           "the layer's draws follow the layout");
    }
    outcome_.findings.push_back(
        about(difference, kinds::layout, repeats ? lead : lead + ", and does not repeat", ignores_strides));
  }

  void examine(const std::vector<Values>& upstream, Arrangement arrangement) {
    std::vector<Difference> found;
    attempt(
        outcome_, "when " + describe(arrangement), [&] { found = differences(upstream, arrangement); },
        {.kind = kinds::layout,
         .hint = "a sum, slice or transpose beside the layer makes such a tensor; make it contiguous first"});
    if (found.empty()) return;
    if (found.front().quantity == Quantity::output) return examine_other_function(arrangement, found.front());
    // In 16 bits the measured rounding of an output can be wide enough to hide other random draws.
    if (const auto difference = other_outputs(arrangement); difference && is_random()) {
      return examine_other_function(arrangement, *difference);
    }
    const Repetition repetition = repeat_nearby([&](int point) {
      if (point > 0) {
        jitter(rig_, rig_.trial().key().fork("layout").fork(++points_), short_reach);
        look_contiguous();
        if (differences(upstream, arrangement).empty()) return AtPoint::agrees;
      }
      return differences(upstream, arrangement, kink_reach).empty() ? AtPoint::explained : AtPoint::differs;
    });
    if (repetition == Repetition::intermittent)
      outcome_.undecided = {Obstacle::intermittent, phrase("when {}, ", describe(arrangement))};
    if (repetition != Repetition::confirmed) return;
    for (const Difference& difference : found) {
      outcome_.findings.push_back(about(difference, kinds::layout,
                                        "right for contiguous tensors, but not when " + describe(arrangement),
                                        ignores_strides));
    }
  }

  Rig& rig_;
  std::vector<Values> random_;
  std::vector<Values> uniform_;
  Observation expected_;
  std::map<std::pair<Quantity, std::string>, double> levels_;  ///< Under the random upstream.
  Outcome outcome_;
  std::uint64_t points_ = 0;
};

}  // namespace

Outcome check_layouts(Rig& rig, const Projector& projector) {
  if (!rig.subject().has_layouts()) return {};
  return LayoutCheck(rig, projector).run();
}

}  // namespace gradgate
