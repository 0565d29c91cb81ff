#include "contracts/intent/shortened.h"

#include <algorithm>

namespace gradgate::intent {
namespace {

void keep(Rig& rig, const Axes& axes, const std::string& axis, const Indices& indices) {
  for (std::size_t slot = 0; slot < rig.slots().size(); ++slot) {
    if (!rig.slots()[slot].is_input()) continue;
    const Slice part = slice(rig.slots()[slot].shape, axes.inputs.at(rig.slots()[slot].name), axis, indices);
    if (part.shape != rig.slots()[slot].shape)
      rig.replace_input(slot, part.shape, part.take(values_of(*rig.point(slot))));
  }
}

}  // namespace

void expect_same_when_shortened(Outcome& outcome, LabelledRig& layer, const Shortening& shortening,
                                const Complaint& complaint) {
  const auto& [axis, length, sample] = shortening;
  const std::string what = sample ? "a sample without its padding" : "a prefix alone";
  if (layer.rig.trial().declared.fixed_shapes) return;
  if (layer.is_random(3)) return outcome.skip(Reason::random, what, "a shorter run draws other numbers");
  const Indices kept = span_of(0, length);
  attempt(outcome, what, [&] {
    Rig longer = layer.twin();
    Rig shorter = layer.twin();
    for (Rig* rig : {&longer, &shorter}) {
      if (sample) keep(*rig, layer.axes, "batch", {*sample});
    }
    keep(shorter, layer.axes, axis, kept);
    const auto look = [&](Rig& rig) {
      Observation outputs;
      const Forward forward = rig.forward(layer.pass);
      for (std::size_t i = 0; i < std::min(forward.outputs.size(), layer.whole().outputs.size()); ++i) {
        const Output& whole = layer.whole().outputs[i];
        Output output = forward.outputs[i];
        const Reading named{.name = whole.name, .shape = whole.shape};
        const AxisNames names = layer.axes_of(named);
        // An axis with no name may follow the length unseen, as that of a cache does.
        if (output.dtype == Dtype::integer || output.shape.size() != names.size() ||
            (!sample && std::ranges::count(names, axis) == 0))
          continue;
        for (std::size_t place = 0; place < names.size(); ++place) {
          if (names[place] == axis && output.shape[place] < length)
            throw Unsupported("the outputs do not follow the length");
        }
        const Slice part = slice(output.shape, names, axis, kept);
        Values values = part.take(output.values);
        const Flags real = layer.real(named);
        const Slice in_whole = slice(whole.shape, names, axis, kept);
        for (std::size_t j = 0; !sample && in_whole.shape == part.shape && j < values.size(); ++j)
          values[j] = real[in_whole.places[j]] ? values[j] : 0;
        outputs.push_back(
            {Quantity::output, output.name, part.shape, coarser(output.dtype, Dtype::float32), hold(values)});
      }
      return outputs;
    };
    const Observation expected = look(longer);
    const Observation actual = look(shorter);
    if (!std::ranges::equal(expected, actual, {}, &Reading::shape, &Reading::shape))
      throw Unsupported("an axis with no name follows the length");
    const double reach = layer.nudge_reach * epsilon(coarser(longer.precision(), Dtype::float32));
    Outcome found;
    expect_same(found, expected, actual, nudged(longer, [&] { return look(longer); }, reach), complaint);
    outcome.absorb({.findings = std::move(found.findings)});
  });
}

}  // namespace gradgate::intent
