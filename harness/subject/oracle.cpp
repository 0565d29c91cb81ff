#include "harness/subject/oracle.h"

#include <algorithm>
#include <optional>

#include <stdexcept>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::size_t counterpart(const LayerSignature& signature, const Slot& own, std::size_t input_position,
                        const std::vector<Slot>& slots) {
  const bool named = signature.oracle_names.contains(own.name);
  const std::string& name = named ? signature.oracle_names.at(own.name) : own.name;
  auto found = std::ranges::find(slots, name, &Slot::name);
  if (found == slots.end() && !named && own.is_input()) {
    found = std::ranges::find(slots, phrase("input{}", input_position), &Slot::name);
  }
  if (found == slots.end()) {
    std::vector<std::string> names(slots.size());
    std::ranges::transform(slots, names.begin(), &Slot::name);
    throw Mismatch(phrase("has no tensor \"{}\" (it has {})", name, names.empty() ? "none" : listed(names)));
  }
  if (found->shape != own.shape) {
    throw Mismatch(
        phrase("has \"{}\" as {}, not {}", found->name, to_string(found->shape), to_string(own.shape)));
  }
  return found - slots.begin();
}

/// For each slot of the signature, the index of the oracle's. Throws Mismatch.
std::vector<std::size_t> match_slots(const LayerSignature& signature, const std::vector<Slot>& slots) {
  std::vector<std::size_t> matched;
  std::size_t inputs = 0;
  for (const Slot& own : signature.slots) {
    matched.push_back(counterpart(signature, own, inputs, slots));
    if (own.is_input()) ++inputs;
  }
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const auto uses = std::ranges::count(matched, index);
    if (uses == 1 || (uses == 0 && slots[index].role == Role::buffer)) continue;
    throw Mismatch(phrase("has \"{}\", which matches {} tensors of the layer", slots[index].name, uses));
  }
  return matched;
}

class StandIn final : public Subject {
 public:
  StandIn(LayerSignature signature, std::unique_ptr<Subject> inner, std::span<const SnapshotPtr> values)
      : signature_(std::move(signature)), inner_(std::move(inner)) {
    const std::vector<Slot> inner_slots = inner_->slots();
    matched_ = match_slots(signature_, inner_slots);
    for (std::size_t slot = 0; slot < matched_.size(); ++slot) {
      const Slot& theirs = inner_slots[matched_[slot]];
      signature_.slots[slot].dtype = theirs.dtype;
      inner_->restore(matched_[slot], *values[slot], {0, theirs.size()}, Route::in_place);
      if (!signature_.slots[slot].differentiable() && theirs.role == Role::input)
        inner_->hold_constant(matched_[slot]);
    }
    inner_->flush_caches();
  }

  std::vector<Slot> slots() override { return signature_.slots; }

  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    inner_->read(matched_.at(slot), offset, values);
  }

  void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) override {
    inner_->write(matched_.at(slot), offset, values, route);
  }

  Forward forward(const Pass& pass) override {
    // The oracle stays in the mode that its author built it in.
    Pass as_built = pass;
    as_built.mode = inner_->mode().value_or(pass.mode);
    Forward result = inner_->forward(as_built);
    const std::vector<Output>& outputs = signature_.outputs;
    if (result.outputs.size() != outputs.size()) {
      throw LayerError(phrase("the reference returns {} tensors, but the layer has {} outputs",
                              result.outputs.size(), outputs.size()));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (result.outputs[i].shape != outputs[i].shape) {
        throw LayerError(phrase("the reference returns {} for \"{}\", but the layer {}",
                                to_string(result.outputs[i].shape), outputs[i].name,
                                to_string(outputs[i].shape)));
      }
      result.outputs[i].name = outputs[i].name;
    }
    return result;
  }

  void backward(std::span<const Values> upstream, const Backward& options) override {
    inner_->backward(upstream, options);
  }

  bool has_gradient(std::size_t slot) override {
    return signature_.slots.at(slot).differentiable() && inner_->has_gradient(matched_[slot]);
  }

  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    inner_->read_gradient(matched_.at(slot), offset, values);
  }

  void flush_caches() override { inner_->flush_caches(); }

  void hold_constant(std::size_t slot) override {
    inner_->hold_constant(matched_.at(slot));
    signature_.slots[slot].role = Role::constant;
  }

  std::optional<Mode> mode() override { return std::nullopt; }
  Declarations declarations() override { return signature_.declarations; }

 private:
  LayerSignature signature_;
  std::unique_ptr<Subject> inner_;
  std::vector<std::size_t> matched_;
};

/// Adds to `differences` for each example that does not fit.
std::optional<std::size_t> fitting_example(const LayerSignature& signature, const Case& candidate,
                                           std::vector<std::string>& differences) {
  for (std::size_t example = 0, examples = 1; example < examples; ++example) {
    const std::unique_ptr<Subject> subject = candidate.build({.example = example});
    examples = subject->declarations().examples;
    try {
      match_slots(signature, subject->slots());
      return example;
    } catch (const Mismatch& mismatch) {
      differences.push_back(phrase("{} {}", candidate.name, mismatch.what()));
    }
  }
  return std::nullopt;
}

}  // namespace

Oracle find_oracle(const LayerSignature& signature, std::span<const Case> candidates) {
  constexpr std::size_t shown = 4;
  std::optional<Oracle> found;
  std::vector<std::string> differences;
  for (const Case& candidate : candidates) {
    const std::optional<std::size_t> example = fitting_example(signature, candidate, differences);
    if (!example) continue;
    if (found) {
      throw std::invalid_argument(phrase(R"(both {} and {} fit the layer's tensors; choose with "case")",
                                         found->source.name, candidate.name));
    }
    found = {candidate, *example};
  }
  if (found) return *found;
  std::string message = "no example of the reference has the layer's tensors";
  differences.resize(std::min(differences.size(), shown));
  for (const std::string& difference : differences) message += "; " + difference;
  throw Unsupported(message);
}

std::unique_ptr<Subject> stand_in(const Oracle& oracle, const Build& build, LayerSignature signature,
                                  std::span<const SnapshotPtr> values) {
  Build inner = build;
  inner.example = oracle.example;
  return std::make_unique<StandIn>(std::move(signature), oracle.source.build(inner), values);
}

}  // namespace gradgate
