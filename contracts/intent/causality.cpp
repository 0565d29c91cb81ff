// No output that has a time axis moves with a later input.
#include <algorithm>
#include <set>

#include "contracts/intent/intent.h"
#include "contracts/intent/leak.h"
#include "contracts/intent/shortened.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

using namespace intent;

constexpr std::int64_t most_cuts = 48;

/// All of them, or else the edges, the usual ends of blocks, and random ones.
std::set<std::int64_t> cuts_of(std::int64_t length, Key key) {
  std::set<std::int64_t> cuts{length - 1};
  for (std::int64_t block = 1; block < length; block *= 2) cuts.insert({block - 1, block, block + 1});
  std::erase_if(cuts, [&](std::int64_t at) { return at < 1 || at >= length; });
  for (std::uint64_t i = 0; std::ssize(cuts) < std::min(length - 1, most_cuts); ++i)
    cuts.insert(1 + static_cast<std::int64_t>(key.fork(i).bits() % (length - 1)));
  return cuts;
}

Outcome check_labelled(LabelledRig& layer) {
  Independence independence{
      .frame = layer.frame("time", "causal"),
      .forbids = std::less(),
      .breach = "which comes later",
      .hint =
          "look for a mask that is off by one or dropped, a convolution padded on both sides, or "
          "a mean, maximum or scale taken over all of time or of a chunk"};
  for (const std::int64_t at : cuts_of(independence.frame.size(), layer.rig.trial().key().fork("cuts"))) {
    Flags later(independence.frame.size());
    std::fill(later.begin() + at, later.end(), true);
    independence.partitions.push_back({later, inverse(later)});
  }
  Outcome outcome = seek_leak(layer, independence);
  // Integers without the axis may be lengths or offsets, which a prefix would contradict.
  for (std::size_t i = 0; i < layer.rig.slots().size(); ++i) {
    const Slot& slot = layer.rig.slots()[i];
    if (slot.is_input() && slot.dtype == Dtype::integer &&
        std::ranges::count(layer.axes.inputs.at(slot.name), "time") == 0 &&
        layer.rig.point(i)->summarise().largest > 1)
      return outcome;
  }
  if (outcome.failed() || independence.frame.size() < 2) return outcome;
  const std::int64_t length = (independence.frame.size() + 1) / 2;
  expect_same_when_shortened(
      outcome, layer, {"time", length},
      {kinds::leak,
       phrase("the first {} positions alone give other outputs than inside the whole sequence", length),
       "no later value leaks, but the number of later positions does; look for a count, a scale or a mask "
       "that is mixed after it was applied"});
  return outcome;
}

}  // namespace

Outcome check_causality(const Trials& trials) {
  if (!declares_causality(trials.front())) return {.vacuous = "the case is not declared causal"};
  return over(trials, [](const Trial& trial) { return in_each_precision(trial, check_labelled); });
}

}  // namespace gradgate
