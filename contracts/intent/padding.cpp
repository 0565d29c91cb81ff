// Padding moves nothing that is real, and no segment moves another.
#include "contracts/intent/intent.h"
#include "contracts/intent/leak.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

using namespace intent;

Outcome check_mask(LabelledRig& layer, const std::string& input) {
  const auto [frame, values] = layer.labels(input, "padding");
  const Flags real(values.begin(), values.end());
  if (!any(real) || !any(inverse(real)))
    return {.vacuous = phrase("{} must mark some positions as real, and some as padding", input)};
  return seek_leak(
      layer,
      {.frame = frame,
       .partitions = {{inverse(real), real}},
       .forbids = [&](std::int64_t moved, std::int64_t changed) { return real[moved] && !real[changed]; },
       .guards_all = true,
       .breach = "which is padding",
       .hint = "look for a mean, maximum, norm or convolution that ignores the mask, or a mask that is "
               "inverted: the declared one is true at real positions"});
}

Outcome check_segments(LabelledRig& layer, const std::string& input) {
  const PositionLabels ids = layer.labels(input, "segments");
  const std::vector<Partition> partitions = partitions_between(ids.values);
  if (partitions.empty()) return {.vacuous = phrase("{} holds only one segment", input)};
  return seek_leak(
      layer,
      {.frame = ids.frame,
       .partitions = partitions,
       .forbids = [&](std::int64_t moved,
                      std::int64_t changed) { return ids.values[moved] != ids.values[changed]; },
       .breach = "which is in another segment",
       .hint = "look for a convolution, a shift, a state or a mask that runs on where a segment ends"});
}

Outcome check_labelled(LabelledRig& layer) {
  const Declarations& declared = layer.rig.trial().declared;
  Outcome outcome;
  if (!declared.padding.empty()) outcome.absorb(check_mask(layer, declared.padding));
  if (!declared.segments.empty()) outcome.absorb(check_segments(layer, declared.segments));
  if (outcome.verified && !outcome.vacuous.empty())
    outcome.findings.push_back(
        {.severity = Severity::warning, .kind = kinds::unchecked, .message = outcome.vacuous});
  return outcome;
}

}  // namespace

Outcome check_padding(const Trials& trials) {
  if (!declares_padding(trials.front())) return {.vacuous = "the case declares neither padding nor segments"};
  return over(trials, [](const Trial& trial) { return in_each_precision(trial, check_labelled); });
}

}  // namespace gradgate
