// Any cutting of time, run through the declared step, gives the whole pass's outputs.
#include <algorithm>

#include "contracts/intent/intent.h"
#include "contracts/intent/pieces.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

using namespace intent;

constexpr std::int64_t most_single_steps = 128;

/// Single steps, a prompt and then single steps, chunks of mixed and of random sizes, and all at once.
std::vector<Pieces> cuttings_of(std::int64_t length, Key key) {
  Indices singles(most_single_steps, 1);
  singles.push_back(length);
  Indices random;
  for (std::uint64_t i = 0; i < 8; ++i)
    random.push_back(1 + static_cast<std::int64_t>(key.fork(i).bits() % (length / 2 + 1)));
  std::vector<Pieces> cuttings;
  for (const Indices& sizes :
       std::vector<Indices>{singles,
                            {std::max((length + 1) / 2, length - most_single_steps), 1},
                            {1, 2, 1, 3, length},
                            {2, length},
                            {(length + 1) / 2},
                            random,
                            {length}}) {
    if (Pieces pieces = pieces_of(length, sizes); std::ranges::count(cuttings, pieces) == 0)
      cuttings.push_back(std::move(pieces));
  }
  return cuttings;
}

Outcome check_labelled(LabelledRig& layer) {
  const std::int64_t length = layer.frame("time", "incremental").size();
  Reassembly reassembly(layer, {.axis = "time", .stepped = true});
  if (!reassembly.has_outputs()) return {.vacuous = "no output has the axis time"};
  if (length < 2) return {.vacuous = "time has only one position"};
  Outcome outcome;
  std::optional<Thrown> refusal;
  for (const Pieces& pieces : cuttings_of(length, layer.rig.trial().key().fork("cuttings"))) {
    // One step over everything carries no state, so it proves nothing by itself.
    if (pieces.size() == 1 && !outcome.verified) break;
    const std::string lead = phrase("in steps of {}", sizes_of(pieces));
    try {
      outcome.absorb(reassembly.check(
          pieces,
          {kinds::incremental, lead,
           outcome.verified ? "other cuttings are right: look for a branch on the length of a chunk, a "
                              "mask that is not offset by the cache, or a state that a chunk does not leave"
                            : "look for a position that does not advance, a cache that is updated too early "
                              "or too late, or a part of the state that is not carried"}));
    } catch (const LayerError& error) {
      // A step may refuse some cuttings on purpose.
      if (!refusal || (refusal->error.raised != Raised::by_accident && error.raised == Raised::by_accident))
        refusal = {error, Chooser::variation, lead};
    }
    if (outcome.failed()) return outcome;
  }
  if (!refusal) return outcome;
  // A step may be meant for inference alone.
  if (layer.rig.trial().mode == Mode::train) {
    refusal->chooser = Chooser::gradgate;
  } else if (!outcome.verified) {
    refusal->chooser = Chooser::user;
  }
  enter_throw(outcome, *refusal);
  return outcome;
}

}  // namespace

Outcome check_incremental(const Trials& trials) {
  if (!declares_incremental(trials.front())) return {.vacuous = "the case declares no step"};
  // Two modes whose forwards agree may still step differently. Decoding is done in eval mode, so it comes
  // first.
  Trials each;
  for (const Mode mode : {Mode::eval, Mode::train}) {
    for (Trial trial : std::span(trials).first(trials.front().declared.examples)) {
      if (trial.mode) trial.mode = mode;
      if (trial.mode || mode == Mode::eval) each.push_back(std::move(trial));
    }
  }
  return over(
      each, [](const Trial& trial) { return in_each_precision(trial, check_labelled, {.autograd = false}); });
}

}  // namespace gradgate
