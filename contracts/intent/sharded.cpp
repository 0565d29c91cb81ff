// On every rank, a sharded layer gives the whole layer's outputs, and its gradients for all that the rank
// holds.
#include <algorithm>
#include <map>
#include <set>

#include "contracts/intent/intent.h"
#include "contracts/intent/labelled_rig.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

using namespace intent;

constexpr int seeds_to_notice_chance = 24;

class RankComparison {
 public:
  RankComparison(LabelledRig& layer, const std::vector<Values>& upstream)
      : layer_(layer),
        expected_(layer.look(layer.pass, upstream)),
        rounding_(layer.rounding(layer.pass, upstream)) {
    std::erase_if(expected_, [&](const Reading& reading) {
      return reading.quantity == Quantity::buffer ||
             (reading.quantity == Quantity::gradient && !layer.judges_gradients);
    });
    // A tensor without a gradient must get none from a rank either.
    for (const std::size_t index : layer.rig.differentiable()) {
      const Slot& slot = layer.rig.slots()[index];
      if (layer.judges_gradients && !layer.rig.has_gradient(index))
        expected_.push_back(
            {Quantity::gradient, slot.name, slot.shape, slot.dtype, layer.rig.gradient(index)});
    }
  }

  Outcome judge(const std::vector<Rank>& ranks) {
    Outcome outcome;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      if (ranks[rank].failure.empty()) continue;
      outcome.findings.push_back(
          {.kind = kinds::throws,
           .message = phrase("rank {} of {} {}", rank, ranks.size(), ranks[rank].failure),
           .hint = "every rank must make the same collective calls, in the same order"});
    }
    if (outcome.failed()) return outcome;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) judge_rank(ranks, rank, outcome);
    list_gaps(ranks, outcome);
    outcome.measures["ranks"] = static_cast<double>(ranks.size());
    return outcome;
  }

 private:
  /// The whole layer's gradients with these shares in their places, each times `factor`. With `summed`,
  /// shares of one element add up.
  Observation with_shares(const std::vector<const Share*>& shares, Dtype computed_in, double factor = 1,
                          bool summed = false) const {
    Observation observation = expected_;
    for (Reading& reading : observation) {
      if (reading.quantity != Quantity::gradient) continue;
      Values values = values_of(*reading.values);
      Flags seen(values.size());
      for (const Share* share : shares) {
        for (std::size_t i = 0; share->slot == reading.name && i < share->positions.size(); ++i) {
          const std::int64_t place = share->positions[i];
          values[place] = (summed && seen[place] ? values[place] : 0) +
                          (share->gradient.empty() ? 0 : factor * share->gradient[i]);
          seen[place] = true;
        }
      }
      reading.values = hold(values);
      reading.dtype = coarser(reading.dtype, computed_in);
    }
    return layer_.prepared(std::move(observation));
  }

  void judge_rank(const std::vector<Rank>& ranks, std::size_t rank, Outcome& outcome) {
    const std::string lead = phrase("on rank {} of {}", rank, ranks.size());
    const auto report = [&](Finding finding) { outcome.absorb({.findings = {std::move(finding)}}); };
    const std::vector<Output>& whole = layer_.whole().outputs;
    Forward forward = ranks[rank].forward;
    Dtype computed_in = Dtype::float64;
    for (std::size_t i = 0; i < std::min(whole.size(), forward.outputs.size()); ++i) {
      forward.outputs[i].name = whole[i].name;
      computed_in = coarser(computed_in, forward.outputs[i].dtype);
    }
    Observation outputs = expected_;
    std::erase_if(outputs, [](const Reading& reading) { return reading.quantity != Quantity::output; });
    const bool fits = std::ranges::equal(whole, forward.outputs, {}, &Output::shape, &Output::shape);
    const Comparison of_outputs = layer_.expect(
        outcome, outputs, fits ? layer_.prepared(outputs_of(forward)) : outputs_of(forward), rounding_);
    if (!of_outputs.same()) {
      report(about(
          of_outputs.differences.front(), kinds::sharded, lead,
          "look for a missing or doubled reduction, a bias added on every rank, or shares joined in the "
          "wrong order"));
      return;
    }
    // Shares of one tensor may overlap, as untied copies do, so they are judged in rounds.
    std::map<std::string, std::size_t> counts;
    std::vector<std::vector<const Share*>> rounds;
    for (const Share& share : ranks[rank].shares) {
      const std::size_t round = counts[share.slot]++;
      rounds.resize(std::max(rounds.size(), round + 1));
      rounds[round].push_back(&share);
    }
    for (const auto& shares : rounds) {
      const Comparison comparison =
          layer_.expect(outcome, expected_, with_shares(shares, computed_in), rounding_);
      for (const Difference& difference : comparison.differences) {
        const Share& share = **std::ranges::find(shares, difference.name, &Share::slot);
        const Complaint complaint = diagnose(ranks, share, computed_in);
        const std::string alias = share.name == share.slot ? "" : phrase(", which calls it {}", share.name);
        Finding finding = about(difference, complaint.kind, lead + alias, complaint.hint);
        finding.message += complaint.lead;
        report(std::move(finding));
      }
    }
  }

  Complaint diagnose(const std::vector<Rank>& ranks, const Share& share, Dtype computed_in) {
    const auto count = static_cast<double>(ranks.size());
    const auto explains = [&](const std::vector<const Share*>& shares, double factor) {
      return compare(expected_, with_shares(shares, computed_in, factor, /*summed=*/true), rounding_).same();
    };
    if (share.gradient.empty())
      return {kinds::severed, "; it gets none", "a collective that autograd does not record cuts the tape"};
    if (explains({&share}, count)) {
      return {kinds::scaled, phrase("; it is 1/{} of the whole layer's", count),
              "a mean over the ranks stands where a sum was meant"};
    }
    if (explains({&share}, 1 / count)) {
      return {kinds::scaled, phrase("; it is {} times the whole layer's", count),
              "a gradient that every rank already has in full is summed over them, as the backward of a "
              "differentiable all_reduce or all_gather does"};
    }
    std::vector<const Share*> all;
    for (const Rank& rank : ranks) {
      for (const Share& other : rank.shares) {
        if (other.slot == share.slot) all.push_back(&other);
      }
    }
    if (explains(all, 1)) {
      return {kinds::partial_gradient, "; it is only this rank's share, and the ranks' sum is right",
              "sum this gradient over the ranks, with an all_reduce in the backward"};
    }
    return {kinds::sharded, "", "the backward of each collective must be its mirror image"};
  }

  void list_gaps(const std::vector<Rank>& ranks, Outcome& outcome) const {
    std::set<std::string> unknown;
    std::map<std::string, std::set<std::int64_t>> held;
    for (const Rank& rank : ranks) {
      unknown.insert(rank.unknown.begin(), rank.unknown.end());
      for (const Share& share : rank.shares)
        held[share.slot].insert(share.positions.begin(), share.positions.end());
    }
    for (const Slot& slot : layer_.rig.slots()) {
      if (slot.role != Role::parameter || std::ssize(held[slot.name]) == slot.size()) continue;
      outcome.skip(
          Reason::empty, "the gradient of " + slot.name,
          phrase("no rank trains {} of its {} elements; {}", slot.size() - std::ssize(held[slot.name]),
                 slot.size(),
                 unknown.empty()
                     ? "a rank's share must be a parameter that asks for a gradient"
                     : phrase("shares are found by their values, and none of the whole layer's is in {}",
                              listing({unknown.begin(), unknown.end()}))));
    }
  }

  LabelledRig& layer_;
  Observation expected_;
  RoundingSamples rounding_;
};

Outcome check_labelled(LabelledRig& layer) {
  if (layer.rig.subject().sharding() == nullptr)
    throw Unsupported("only PyTorch layers in Python can be sharded");
  if (layer.is_random(seeds_to_notice_chance))
    return not_measured(
        Reason::random,
        "the outputs depend on the seed, and a rank draws other numbers than the whole layer");
  const std::vector<Values> upstream = layer.upstream();
  RankComparison comparison(layer, upstream);
  return comparison.judge(layer.rig.subject().sharding()->run_sharded(layer.pass, upstream));
}

}  // namespace

Outcome check_sharded(const Trials& trials) {
  if (!declares_sharded(trials.front())) return {.vacuous = "the case is not declared sharded"};
  // Dropout may leave only eval mode to check, and what throws in the first mode is an error.
  Trials eval_first = trials;
  std::ranges::stable_partition(eval_first, [](const Trial& trial) { return trial.mode == Mode::eval; });
  bool lost_a_rank = false;
  return over(eval_first, [&](const Trial& trial) {
    // Waiting for it again would show nothing new.
    if (lost_a_rank) return Outcome();
    Outcome outcome = in_each_precision(trial, check_labelled, {.keeps_dropout = true});
    lost_a_rank = std::ranges::count(outcome.findings, kinds::throws.name, &Finding::kind) > 0;
    return outcome;
  });
}

}  // namespace gradgate
