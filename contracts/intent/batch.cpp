// No sample moves another, a sample alone gives what it gave in the batch, and micro-batches add up.
#include <algorithm>

#include "contracts/intent/changes.h"
#include "contracts/intent/intent.h"
#include "contracts/intent/leak.h"
#include "contracts/intent/pieces.h"
#include "harness/base/phrase.h"
#include "harness/subject/variant.h"

namespace gradgate {
namespace {

using namespace intent;

constexpr std::int64_t most_alone = 16;

/// Whether the batch moves buffers in train mode that eval mode then reads. A mere tally excuses nothing.
bool records_statistics(const LabelledRig& layer, const Frame& frame) {
  const auto& slots = layer.rig.slots();
  if (layer.rig.trial().mode != Mode::train || std::ranges::count(slots, Role::buffer, &Slot::role) == 0)
    return false;
  Pass eval = layer.pass;
  eval.mode = Mode::eval;
  const auto eval_after_training_on = [&](const InputEdits& changes) {
    Rig rig = layer.twin();
    std::vector<SnapshotPtr> buffers(slots.size());
    with_changes(rig, changes, [&] {
      rig.forward();
      for (std::size_t i = 0; i < std::min(buffers.size(), rig.slots().size()); ++i) {
        if (rig.slots()[i].role == Role::buffer) buffers[i] = rig.read(i);
      }
    });
    rig.subject();
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i]) rig.assign(i, buffers[i]);
    }
    return outputs_of(rig.forward(eval));
  };
  try {
    const InputEdits changes =
        changes_at(layer, frame, Flags(frame.size(), true), Perturbation::enlarged, Key(0));
    return !std::ranges::equal(eval_after_training_on({}), eval_after_training_on(changes),
                               [](const Reading& one, const Reading& other) {
                                 return one.shape == other.shape &&
                                        !one.values->first_difference(*other.values);
                               });
  } catch (const LayerError&) {
    return false;
  }
}

/// Single samples, and two uneven parts.
std::vector<Pieces> splits_of(std::int64_t size) {
  if (size < 2) return {};
  Indices singles(std::min(size, most_alone), 1);
  if (size > most_alone) singles[most_alone / 2] = size - most_alone + 1;
  std::vector<Pieces> splits{pieces_of(size, singles)};
  if (size > 2) splits.push_back(pieces_of(size, {size - std::max<std::int64_t>(size / 3, 1), size}));
  return splits;
}

Outcome check_splits(LabelledRig& layer, std::int64_t size) {
  const Declarations& declared = layer.rig.trial().declared;
  Reassembly reassembly(layer, {.axis = "batch", .additive = declared.additive});
  if (!reassembly.has_outputs())
    return {.vacuous = "no output has the axis batch, and the case is not declared additive"};
  const std::string hint =
      declared.additive
          ? "look for a mean over the part where the whole batch's count was meant, or a term that "
            "is added once for each call"
          : "look for an index or stride that ignores the sample, a value taken from the first "
            "sample, or a scale that depends on the size of the batch";
  Outcome outcome;
  for (const Pieces& pieces : declared.fixed_shapes ? std::vector<Pieces>() : splits_of(size)) {
    const std::string lead = phrase("with the batch run in parts of {}", sizes_of(pieces));
    attempt(outcome, lead, [&] { outcome.absorb(reassembly.check(pieces, {kinds::split, lead, hint})); });
    if (outcome.failed()) return outcome;
  }
  if (outcome.verified || std::ranges::count(outcome.not_tried, Reason::random, &NotTried::reason) > 0)
    return outcome;
  if (declared.additive)
    outcome.skip(Reason::refused, "the sum over parts of the batch", "the batch cannot be split");
  // A layer that takes one size of batch can still be given its samples in another order.
  Indices order = span_of(0, size);
  std::ranges::rotate(order, order.begin() + 1);
  const std::string lead = "with each sample moved one place up";
  attempt(outcome, lead, [&] { outcome.absorb(reassembly.check({order}, {kinds::split, lead, hint})); });
  return outcome;
}

Outcome check_labelled(LabelledRig& layer) {
  const Frame frame =
      layer.frame("batch", layer.rig.trial().declared.additive ? "additive" : "the contract batch");
  if (frame.size() < 2) return {.vacuous = "the batch holds only one sample"};
  if (records_statistics(layer, frame)) {
    if (!layer.try_variant(variants::recorded_statistics) || records_statistics(layer, frame))
      return not_measured(Reason::unsupported,
                          "samples move each other through statistics that buffers record");
  }
  const Indices samples = span_of(0, frame.size());
  Outcome outcome = seek_leak(
      layer,
      {.frame = frame,
       .partitions = partitions_between(Values(samples.begin(), samples.end())),
       .forbids = std::not_equal_to(),
       .breach = "which is another sample",
       .hint = "look for a reduction over the wrong axis, or a view or reshape where a transpose was meant"});
  if (outcome.failed()) return outcome;
  Outcome splits = check_splits(layer, frame.size());
  if (outcome.verified && !splits.verified && !splits.vacuous.empty())
    outcome.skip(Reason::empty, "each sample alone", splits.vacuous);
  outcome.vacuous.clear();
  outcome.absorb(std::move(splits));
  return outcome;
}

}  // namespace

bool declares_batch(const Trial& trial) {
  return trial.declared.additive || names_axis(trial.declared.axes, "batch");
}

Outcome check_batch(const Trials& trials) {
  if (!declares_batch(trials.front())) return {.vacuous = "the case names no axis batch"};
  return over(trials, [](const Trial& trial) { return in_each_precision(trial, check_labelled); });
}

}  // namespace gradgate
