#include "contracts/intent/labelled_rig.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/compare/repeats.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/variant.h"

namespace gradgate::intent {
namespace {

constexpr int seeds_to_notice_dropout = 3;

/// Names an output that is not a function of the layer's tensors and the seed.
std::optional<Blocked> unrepeatable(LabelledRig& layer) {
  const Observation first = layer.look(layer.pass);
  if (same(first, layer.look(layer.pass))) return std::nullopt;
  return Blocked{Owner::purity, "the forward does not repeat under one seed"};
}

Outcome check_on(LabelledRig& layer, const std::function<Outcome(LabelledRig&)>& check,
                 const PassOptions& options) {
  if (const auto blocked = unrepeatable(layer)) return {.blocked = blocked};
  if (!options.keeps_dropout && layer.is_random(seeds_to_notice_dropout))
    layer.try_variant(variants::undropped);
  Outcome outcome = check(layer);
  // What is not a difference in numbers, such as a wrong shape, owes nothing to rounding.
  const auto is_numeric = [](const Finding& finding) { return finding.index.has_value(); };
  if (layer.rig.precision() == Dtype::float64 || std::ranges::none_of(outcome.findings, is_numeric))
    return outcome;
  Outcome agreement;
  const Repetition repetition = repeat_nearby([&](int point) {
    if (point > 0) {
      layer.move_on();
      agreement = check(layer);
      if (!agreement.failed()) return AtPoint::agrees;
    }
    layer.nudge_reach = kink_reach;
    const bool explained = !check(layer).failed();
    layer.nudge_reach = 1;
    return explained ? AtPoint::explained : AtPoint::differs;
  });
  if (repetition == Repetition::agreed) return agreement;
  if (repetition == Repetition::confirmed) return outcome;
  return {.undecided = Undecided{Obstacle::intermittent, outcome.findings.front().message + "; "}};
}

}  // namespace

LabelledRig::LabelledRig(Rig settled, bool autograd, bool judges_gradients)
    : rig(std::move(settled)), pass(rig.trial().pass(autograd)), judges_gradients(judges_gradients) {
  whole_ = jitter(rig, first_point(rig.trial()));
  const Declarations& declared = rig.trial().declared;
  if (!declared.axes.empty()) axes = fit_axes(declared.axes, rig.slots(), whole_.outputs);
  if (!declared.padding.empty()) mask_ = labels(declared.padding, "padding");
}

void LabelledRig::move_on() { whole_ = jitter(rig, first_point(rig.trial()).fork(++points_), short_reach); }

bool LabelledRig::try_variant(std::string_view name) {
  if (std::ranges::count(variants_, name) > 0) return true;
  try {
    rig.alter([name, run = pass](Subject& subject) { subject.variant(name, run); });
  } catch (const Unsupported&) {
    return false;
  }
  variants_.push_back(name);
  whole_ = rig.forward();
  return true;
}

Rig LabelledRig::twin(std::string_view first) const {
  Rig other(rig.trial(), rig.twin().value_or(Twin::shipped));
  if (rig.initialises_itself()) other.settle();
  other.adopt(rig);
  std::vector<std::string_view> names = variants_;
  if (!first.empty()) names.insert(names.begin(), first);
  for (const std::string_view name : names)
    other.alter([name, run = pass](Subject& subject) { subject.variant(name, run); });
  return other;
}

Frame LabelledRig::frame(const std::string& axis, std::string_view declaration) const {
  const auto has_axis = [&](const auto& input) { return std::ranges::count(input.second, axis) > 0; };
  if (std::ranges::none_of(axes.inputs, has_axis)) {
    throw std::invalid_argument(phrase(
        R"({} needs an input with an axis named {}; declare axes such as "batch time _ -> batch time _")",
        declaration, axis));
  }
  return {{axis}, {axes.lengths.at(axis)}};
}

PositionLabels LabelledRig::labels(const std::string& input, std::string_view declaration) const {
  std::vector<std::string> inputs;
  for (std::size_t index = 0; index < rig.slots().size(); ++index) {
    const Slot& slot = rig.slots()[index];
    if (!slot.is_input()) continue;
    inputs.push_back(slot.name);
    if (!slot.is_among({input})) continue;
    const AxisNames names = axes_of({.quantity = Quantity::gradient, .name = slot.name, .shape = slot.shape});
    Frame frame;
    for (std::size_t axis = 0; axis < names.size(); ++axis) {
      if (names[axis].empty() && slot.shape[axis] == 1) continue;
      if (names[axis].empty() || std::ranges::count(names, names[axis]) > 1) {
        throw std::invalid_argument(phrase(
            R"({} needs a name of its own for each axis of {}, whose shape is {}; declare axes such as "{}")",
            declaration, input, to_string(slot.shape), "batch time _, batch time -> batch time _"));
      }
      frame.names.push_back(names[axis]);
      frame.lengths.push_back(slot.shape[axis]);
    }
    const Values values = values_of(*rig.point(index));
    const bool holds_lengths = declaration == "padding" && slot.dtype == Dtype::integer &&
                               frame.names.size() == 1 && frame.names.front() != "time" &&
                               rig.point(index)->summarise().largest > 1;
    if (!holds_lengths) return {frame, values};
    const std::int64_t length = this->frame("time", "padding by lengths").size();
    Values mask(values.size() * length);
    for (std::int64_t i = 0; i < std::ssize(mask); ++i)
      mask[i] = static_cast<double>(i % length) < values[i / length];
    return {{{frame.names.front(), "time"}, {frame.lengths.front(), length}}, mask};
  }
  throw std::invalid_argument(
      phrase("{} names the input {}; choose from {}", declaration, in_quotes(input), listed(inputs)));
}

AxisNames LabelledRig::axes_of(const Reading& reading) const {
  const auto& named = reading.quantity == Quantity::output ? axes.outputs : axes.inputs;
  const auto found = named.find(reading.name);
  const bool fits = found != named.end() && found->second.size() == reading.shape.size();
  return fits ? found->second : AxisNames(reading.shape.size());
}

Flags LabelledRig::real(const Reading& reading) const {
  if (!mask_) return Flags(element_count(reading.shape), true);
  const Flags positions(mask_->values.begin(), mask_->values.end());
  return mask_->frame.touching(positions, axes_of(reading), reading.shape);
}

std::vector<Values> LabelledRig::upstream() const {
  std::vector<Values> gradients = random_upstream(whole_, rig.trial().key());
  for (std::size_t i = 0; mask_ && i < gradients.size(); ++i) {
    const Flags kept = real({.name = whole_.outputs[i].name, .shape = whole_.outputs[i].shape});
    for (std::size_t j = 0; j < gradients[i].size(); ++j) gradients[i][j] *= kept[j];
  }
  return gradients;
}

Observation LabelledRig::look(const Pass& run, std::span<const Values> upstream) {
  const Forward forward = rig.forward(run);
  // An output that is cut to the longest sample, say, no longer has the declared axes.
  if (!std::ranges::equal(forward.outputs, whole_.outputs, {}, &Output::shape, &Output::shape))
    throw Unsupported("the shapes of the outputs depend on values or on the seed");
  Observation observation = outputs_of(forward);
  if (upstream.empty()) return prepared(std::move(observation));
  rig.backward(upstream);
  std::ranges::move(gradients_of(rig), std::back_inserter(observation));
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (slot.role == Role::buffer)
      observation.push_back({Quantity::buffer, slot.name, slot.shape, slot.dtype, rig.read(i)});
  }
  return prepared(std::move(observation));
}

Observation LabelledRig::prepared(Observation observation) const {
  std::erase_if(observation, [](const Reading& reading) {
    return reading.quantity == Quantity::output && reading.dtype == Dtype::integer;
  });
  for (Reading& reading : observation) {
    if (reading.dtype != Dtype::integer) reading.dtype = coarser(reading.dtype, floor());
    if (!mask_) continue;
    const Flags kept = real(reading);
    if (!any(inverse(kept))) continue;
    Values values = values_of(*reading.values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!kept[i]) values[i] = 0;
    }
    reading.values = hold(values);
  }
  return observation;
}

RoundingSamples LabelledRig::rounding(const Pass& run, std::span<const Values> upstream) {
  const auto look_again = [this, run, upstream] { return look(run, upstream); };
  return [measure = nudged(rig, look_again, nudge_reach * epsilon(floor())),
          samples = std::make_shared<std::vector<Observation>>()] {
    if (samples->empty()) *samples = measure();
    return *samples;
  };
}

Comparison LabelledRig::expect(Outcome& outcome, const Observation& expected, const Observation& actual,
                               const RoundingSamples& rounding) const {
  Outcome found;
  Comparison comparison = expect_same(found, expected, actual, rounding);
  if (const auto resolution = found.resolution()) found.resolutions = {{rig.precision(), *resolution}};
  outcome.absorb(std::move(found));
  return comparison;
}

bool LabelledRig::is_random(int seeds, std::span<const Values> upstream) {
  const Observation first = look(pass, upstream);
  for (int which = 1; which <= seeds; ++which) {
    if (!same(first, look(reseeded(which), upstream))) return true;
  }
  return false;
}

Pass LabelledRig::reseeded(int which) const {
  Pass run = pass;
  if (which > 0) run.seed = Key(pass.seed).fork(which).bits() >> 33;
  return run;
}

Outcome in_each_precision(const Trial& trial, const std::function<Outcome(LabelledRig&)>& check,
                          PassOptions options) {
  Outcome outcome;
  if (trial.engine == host_engine && !trial.ships_wide()) {
    try {
      LabelledRig wide(settled(trial, Twin::float64), options.autograd, /*judges_gradients=*/true);
      outcome = check_on(wide, check, options);
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): a kernel may exist in one precision only.
    }
    if (outcome.failed()) return outcome;
  }
  const bool vouched = outcome.verified;
  LabelledRig shipped(settled(trial, Twin::shipped), options.autograd, /*judges_gradients=*/!vouched);
  Outcome as_shipped = check_on(shipped, check, options);
  if (!vouched) return as_shipped;
  outcome.absorb(std::move(as_shipped));
  return outcome;
}

}  // namespace gradgate::intent
