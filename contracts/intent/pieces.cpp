#include "contracts/intent/pieces.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/variant.h"

namespace gradgate::intent {
namespace {

/// A draw that seldom drops anything, as of whole samples, takes many seeds to show.
constexpr int seeds_to_rule_out_chance = 24;

/// A piece's output has other axes than the whole's.
struct Misshapen : std::runtime_error {
  Misshapen(const Output& whole, const Shape& found, const Shape& wanted)
      : std::runtime_error(
            phrase("{} has shape {} instead of {}", whole.name, to_string(found), to_string(wanted))),
        output(whole.name) {}
  std::string output;
};

/// Adds a piece's share of a reading to its sum, which starts as zeros of the whole's shape.
void add(Observation& parts, std::vector<Values>& sums, const Reading& whole, const Slice& share,
         const Values& values) {
  const std::size_t index =
      std::ranges::find_if(
          parts,
          [&](const Reading& part) { return part.quantity == whole.quantity && part.name == whole.name; }) -
      parts.begin();
  if (index == parts.size()) {
    parts.push_back(whole);
    sums.emplace_back(element_count(whole.shape));
  }
  for (std::size_t i = 0; i < values.size(); ++i) sums[index][share.places[i]] += values[i];
}

Reading reading_of(const Output& output) {
  return {Quantity::output, output.name, output.shape, output.dtype};
}

}  // namespace

Pieces pieces_of(std::int64_t length, const Indices& sizes) {
  Pieces pieces;
  for (std::int64_t begin = 0; begin < length; begin += std::ssize(pieces.back())) {
    const std::int64_t size = std::max<std::int64_t>(sizes[std::min(pieces.size(), sizes.size() - 1)], 1);
    pieces.push_back(span_of(begin, std::min(begin + size, length)));
  }
  return pieces;
}

std::string sizes_of(const Pieces& pieces) {
  std::vector<std::string> sizes;
  for (const Indices& piece : pieces) sizes.push_back(std::to_string(piece.size()));
  return listed(sizes, 8);
}

Reassembly::Reassembly(LabelledRig& layer, Assembly assembly)
    : layer_(layer), assembly_(std::move(assembly)) {
  const std::vector<Output>& outputs = layer.whole().outputs;
  if (std::ranges::none_of(outputs, [&](const Output& output) { return takes_part(reading_of(output)); }))
    return;
  if (!assembly_.stepped && layer.judges_gradients) upstream_ = layer.upstream();
  for (std::size_t i = 0; i < upstream_.size(); ++i) {
    if (!takes_part(reading_of(outputs[i]))) upstream_[i].clear();
  }
  expected_ = layer.look(layer.pass, upstream_);
  std::erase_if(expected_, [&](const Reading& reading) { return !takes_part(reading); });
  rounding_ = layer.rounding(layer.pass, upstream_);
}

bool Reassembly::takes_part(const Reading& reading) const {
  if (reading.quantity == Quantity::buffer || reading.dtype == Dtype::integer) return false;
  // Of a matrix of time by time, the pieces hold only the diagonal's blocks.
  const auto count = std::ranges::count(layer_.axes_of(reading), assembly_.axis);
  return count == 1 || (count == 0 && (reading.quantity == Quantity::gradient || assembly_.additive));
}

/// For each output of the whole pass that takes part, the piece's. A step may return only those.
std::vector<std::size_t> Reassembly::match_outputs(const Forward& part) const {
  const std::vector<Output>& whole = layer_.whole().outputs;
  std::vector<std::size_t> floating;
  for (std::size_t i = 0; i < part.outputs.size(); ++i) {
    if (part.outputs[i].dtype != Dtype::integer) floating.push_back(i);
  }
  const bool returns_all = floating.size() == layer_.axes.outputs.size();
  std::vector<std::size_t> matched;
  std::size_t next = 0;
  for (const Output& output : whole) {
    const bool counts = returns_all ? output.dtype != Dtype::integer : takes_part(reading_of(output));
    matched.push_back(counts && next < floating.size() ? floating[next] : 0);
    next += counts;
  }
  if (next == floating.size()) return matched;
  throw std::invalid_argument(phrase("a piece gives {}, but the whole pass has {}, and {} with the axis {}{}",
                                     counted(floating.size(), "floating output"), layer_.axes.outputs.size(),
                                     next, assembly_.axis,
                                     assembly_.stepped ? "; a step returns the pair (outputs, state)" : ""));
}

void Reassembly::run_piece(Rig& rig, const Indices& piece, Observation& parts, std::vector<Values>& sums) {
  const auto share_of = [&](const Reading& whole) {
    return slice(whole.shape, layer_.axes_of(whole), assembly_.axis, piece);
  };
  const auto whole_of = [&](const Slot& slot) {
    const Shape& shape = layer_.rig.slots()[layer_.rig.find(slot.name).value_or(0)].shape;
    return Reading{Quantity::gradient, slot.name, slot.is_input() ? shape : slot.shape, slot.dtype};
  };
  // A step may keep its state in buffers, which a rig would put back.
  Subject* const stepper = assembly_.stepped ? &rig.subject() : nullptr;
  for (std::size_t index = 0; index < rig.slots().size(); ++index) {
    const Slot& slot = rig.slots()[index];
    if (!slot.is_input()) continue;
    if (std::ranges::count(layer_.axes.inputs.at(slot.name), assembly_.axis) == 0) continue;
    const Slice share = share_of(whole_of(slot));
    const Values values = share.take(values_of(*layer_.rig.point(layer_.rig.find(slot.name).value_or(0))));
    if (stepper != nullptr) {
      stepper->replace_input(index, share.shape, values);
    } else if (share.shape == slot.shape) {
      rig.assign(index, hold(values));
    } else {
      rig.replace_input(index, share.shape, values);
    }
  }
  *rig.trial().evaluations += stepper != nullptr;
  const Forward forward = stepper != nullptr ? stepper->forward(layer_.pass) : rig.forward(layer_.pass);

  const std::vector<std::size_t> matched = match_outputs(forward);
  std::vector<Values> upstream(forward.outputs.size());
  for (std::size_t i = 0; i < matched.size(); ++i) {
    const Output& whole = layer_.whole().outputs[i];
    if (!takes_part(reading_of(whole))) continue;
    const Output& part = forward.outputs[matched[i]];
    const Slice share = share_of(reading_of(whole));
    if (part.shape.size() != share.shape.size()) throw Misshapen(whole, part.shape, share.shape);
    if (part.shape != share.shape) {
      // A batch may well be cut to its own longest sample.
      if (!assembly_.stepped) throw Unsupported(Misshapen(whole, part.shape, share.shape).what());
      throw Misshapen(whole, part.shape, share.shape);
    }
    add(parts, sums, reading_of(whole), share, part.values);
    if (!upstream_.empty() && !upstream_[i].empty()) upstream[matched[i]] = share.take(upstream_[i]);
  }
  if (upstream_.empty()) return;
  rig.backward(upstream);
  for (const std::size_t index : rig.differentiable()) {
    const Reading whole = whole_of(rig.slots()[index]);
    if (takes_part(whole) && rig.has_gradient(index))
      add(parts, sums, whole, share_of(whole), values_of(*rig.gradient(index)));
  }
}

Observation Reassembly::run(const Pieces& pieces) {
  Rig rig = layer_.twin(assembly_.stepped ? variants::stepped : "");
  if (assembly_.stepped) rig.subject().flush_caches();
  Observation parts;
  std::vector<Values> sums;
  for (const Indices& piece : pieces) run_piece(rig, piece, parts, sums);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i].values = hold(sums[i]);
  return layer_.prepared(std::move(parts));
}

Outcome Reassembly::check(const Pieces& pieces, const Complaint& complaint) {
  Outcome outcome;
  try {
    const Comparison comparison = layer_.expect(outcome, expected_, run(pieces), rounding_);
    if (comparison.same()) return outcome;
    if (layer_.is_random(seeds_to_rule_out_chance, upstream_))
      return {
          .not_tried = {{Reason::random, "in pieces",
                         "the outputs depend on the seed, and a piece draws other numbers than the whole"}}};
    outcome.findings.push_back(
        about(comparison.differences.front(), complaint.kind, complaint.lead, complaint.hint));
  } catch (const Misshapen& misfit) {
    outcome.findings.push_back({.tensor = misfit.output,
                                .kind = kinds::shape,
                                .message = phrase("{}: {}", complaint.lead, misfit.what()),
                                .hint = "look for a squeeze() that drops an axis of length 1"});
  }
  return outcome;
}

}  // namespace gradgate::intent
