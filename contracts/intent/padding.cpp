// Padding moves nothing that is real, and no segment moves another.
#include "contracts/intent/intent.h"

#include <algorithm>
#include <utility>

#include "contracts/intent/leak.h"
#include "contracts/intent/shortened.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

using namespace intent;

/// Takes the first sample whose padding is all at its end. Elsewhere, trimming would move the real positions.
void compare_with_trimmed(Outcome& outcome, LabelledRig& layer, const Frame& frame, const Flags& real) {
  if (frame.names.size() != 2 || frame.names.front() != "batch") return;
  const std::int64_t length = frame.lengths.back();
  for (std::int64_t sample = 0; sample < frame.lengths.front(); ++sample) {
    const auto begin = real.begin() + sample * length;
    const auto padding = std::find(begin, begin + length, false);
    if (padding == begin || padding == begin + length ||
        std::find(padding, begin + length, true) != begin + length)
      continue;
    return expect_same_when_shortened(
        outcome, layer, {frame.names.back(), padding - begin, sample},
        {kinds::leak,
         phrase("sample {} gives other outputs with its padding than trimmed to {} positions", sample,
                padding - begin),
         "no padded value leaks, but their number does; look for a mean over the padded length, or a softmax "
         "that gives padding some weight"});
  }
}

Outcome check_mask(LabelledRig& layer, const std::string& input) {
  const auto [frame, values] = layer.labels(input, "padding");
  const Flags real(values.begin(), values.end());
  if (!any(real) || !any(inverse(real)))
    return {.vacuous = phrase("{} must mark some positions as real, and some as padding", input)};
  Outcome outcome = seek_leak(
      layer,
      {.frame = frame,
       .partitions = {{inverse(real), real}},
       .forbids = [&](std::int64_t moved, std::int64_t changed) { return real[moved] && !real[changed]; },
       .guards_all = true,
       .breach = "which is padding",
       .hint = "look for a mean, maximum, norm or convolution that ignores the mask, or a mask that is "
               "inverted: the declared one is true at real positions"});
  if (!outcome.failed()) compare_with_trimmed(outcome, layer, frame, real);
  return outcome;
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
    outcome.skip(Reason::empty, "padding or segments", outcome.vacuous);
  return outcome;
}

}  // namespace

Outcome check_padding(const Trials& trials) {
  if (!declares_padding(trials.front())) return {.vacuous = "the case declares neither padding nor segments"};
  // Batch statistics make many layers leak in train mode, which must not hide a leak in eval mode.
  Outcome other_mode;
  Outcome outcome = over(trials, [&](const Trial& trial) {
    Outcome own =
        in_trial(trial, trials, [](const Trial& each) { return in_each_precision(each, check_labelled); });
    if (trial.mode != trials.front().mode && own.failed())
      other_mode.absorb({.findings = std::exchange(own.findings, {})});
    return own;
  });
  std::ranges::move(other_mode.findings, std::back_inserter(outcome.findings));
  return outcome;
}

}  // namespace gradgate
