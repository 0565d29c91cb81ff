#include "harness/subject/oracle.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

std::size_t counterpart(const LayerSignature& signature, const Slot& own, std::size_t input_position,
                        const std::vector<Slot>& slots) {
  const bool named = signature.oracle_names.contains(own.name);
  const std::string& name = named ? signature.oracle_names.at(own.name) : own.name;
  auto found = std::ranges::find(slots, name, &Slot::name);
  if (found == slots.end() && !named && own.is_input()) {
    found = std::ranges::find(slots, phrase("input{}", input_position), &Slot::name);
  }
  if (found != slots.end()) return found - slots.begin();
  std::vector<std::string> names(slots.size());
  std::ranges::transform(slots, names.begin(), &Slot::name);
  throw Misfit(phrase("has no tensor \"{}\" (it has {})", name, names.empty() ? "none" : listed(names)));
}

enum class Shapes { same, resized };

/// For each slot of the signature, the index of the oracle's. Throws Misfit.
std::vector<std::size_t> match_slots(const LayerSignature& signature, const std::vector<Slot>& slots,
                                     Shapes shapes) {
  std::vector<std::size_t> matched;
  std::size_t inputs = 0;
  for (const Slot& own : signature.slots) {
    const Slot& theirs = slots[matched.emplace_back(counterpart(signature, own, inputs, slots))];
    const bool resizable =
        shapes == Shapes::resized && theirs.is_input() && theirs.shape.size() == own.shape.size();
    if (theirs.shape != own.shape && !resizable) {
      throw Misfit(
          phrase("has \"{}\" as {}, not {}", theirs.name, to_string(theirs.shape), to_string(own.shape)));
    }
    if (own.is_input()) ++inputs;
  }
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const auto uses = std::ranges::count(matched, index);
    if (uses == 1 || (uses == 0 && slots[index].role == Role::buffer)) continue;
    throw Misfit(phrase("has \"{}\", which matches {} tensors of the layer", slots[index].name, uses));
  }
  return matched;
}

class StandIn final : public Subject {
 public:
  StandIn(LayerSignature signature, std::unique_ptr<Subject> inner)
      : signature_(std::move(signature)), inner_(std::move(inner)) {
    const std::vector<Slot> inner_slots = inner_->slots();
    const std::vector<SnapshotPtr> values = std::exchange(signature_.values, {});
    matched_ = match_slots(signature_, inner_slots, Shapes::resized);
    for (std::size_t slot = 0; slot < matched_.size(); ++slot) {
      Slot& own = signature_.slots[slot];
      const Slot& theirs = inner_slots[matched_[slot]];
      own.dtype = theirs.dtype;
      if (theirs.shape == own.shape) {
        inner_->restore(matched_[slot], *values[slot], {0, theirs.size()}, Route::in_place);
      } else {
        inner_->replace_input(matched_[slot], own.shape, values_of(*values[slot]));
      }
      if (!own.differentiable() && theirs.role == Role::input) inner_->hold_constant(matched_[slot]);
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

  void replace_input(std::size_t slot, const Shape& shape, std::span<const double> values) override {
    Slot& own = signature_.slots.at(slot);
    if (shape == own.shape) return write(slot, 0, values, Route::in_place);
    inner_->replace_input(matched_[slot], shape, values);
    own.shape = shape;
  }

  /// An output of another shape is left for the comparison to report.
  Forward forward(const Pass& pass) override {
    Forward result = inner_->forward(for_inner(pass));
    const std::vector<std::string>& names = signature_.outputs;
    if (result.outputs.size() != names.size()) {
      throw LayerError(phrase("the reference returns {} tensors, but the layer has {} outputs",
                              result.outputs.size(), names.size()));
    }
    for (std::size_t i = 0; i < names.size(); ++i) result.outputs[i].name = names[i];
    return result;
  }

  void backward(std::span<const Values> upstream, const Backward& options) override {
    if (!signature_.declarations.forward_only) inner_->backward(upstream, options);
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

  std::vector<Output> intermediates(const Pass& pass) override {
    return inner_->intermediates(for_inner(pass));
  }

  std::optional<Mode> mode() override { return signature_.mode ? inner_->mode() : std::nullopt; }
  Declarations declarations() override { return signature_.declarations; }

 private:
  Pass for_inner(Pass pass) {
    if (!signature_.mode) pass.mode = inner_->mode().value_or(pass.mode);
    pass.autograd = pass.autograd && !signature_.declarations.forward_only;
    return pass;
  }

  LayerSignature signature_;
  std::unique_ptr<Subject> inner_;
  std::vector<std::size_t> matched_;
};

/// Why the subject cannot stand in for the layer; empty if it can.
std::string difference_of(std::unique_ptr<Subject> subject, const LayerSignature& signature, Shapes shapes) {
  try {
    match_slots(signature, subject->slots(), shapes);
    // Its code may have its example's lengths written in.
    if (shapes == Shapes::resized) StandIn(signature, std::move(subject)).forward({.autograd = false});
    return "";
  } catch (const Misfit& misfit) {
    return misfit.what();
  } catch (const LayerError& error) {
    return phrase("cannot take the layer's shapes: {}", error.what());
  }
}

}  // namespace

std::unique_ptr<Subject> build_widest(const SubjectFactory& factory, Build build) {
  try {
    return factory(build);
  } catch (const Unsupported&) {
    if (!std::exchange(build.float64, false)) throw;
    return factory(build);
  }
}

std::unique_ptr<Subject> stand_in(LayerSignature signature, std::unique_ptr<Subject> inner) {
  return std::make_unique<StandIn>(std::move(signature), std::move(inner));
}

Reference::Reference(std::vector<Case> candidates, std::string engine)
    : candidates_(std::move(candidates)), engine_(std::move(engine)) {}

std::unique_ptr<Subject> Reference::stand_in(const Build& build, LayerSignature signature) {
  std::string key;
  for (const Slot& slot : signature.slots) key += slot.name + to_string(slot.shape);
  for (const auto& [name, value] : build.parameters) key += phrase("\n{}={}", name, value);
  if (!fits_.contains(key)) fits_.emplace(key, find(build, signature));
  const Fit& fit = fits_.at(key);
  return gradgate::stand_in(std::move(signature), build_widest(fit.source.build, request_for(fit, build)));
}

Build Reference::request_for(const Fit& fit, Build build) const {
  build.engine = engine_.empty() ? fit.source.framework->engines.front() : engine_;
  build.example = fit.example;
  build.oracle = false;
  std::erase_if(build.parameters, [&](const auto& given) {
    return std::ranges::count(fit.source.parameters, given.first) == 0;
  });
  return build;
}

Reference::Fit Reference::find(const Build& build, const LayerSignature& signature) const {
  constexpr std::size_t shown = 4;
  std::vector<std::string> differences;
  for (const Shapes shapes : {Shapes::same, Shapes::resized}) {
    std::vector<Fit> fits;
    for (const Case& candidate : candidates_) {
      Fit fit{candidate.called_on ? candidate.called_on(signature.slots) : candidate};
      for (std::size_t examples = 1; fit.example < examples; ++fit.example) {
        auto subject = fit.source.build(request_for(fit, {.parameters = build.parameters}));
        examples = subject->declarations().examples;
        const std::string difference = difference_of(std::move(subject), signature, shapes);
        if (difference.empty()) {
          fits.push_back(fit);
          break;
        }
        const std::string sentence = phrase("{} {}", candidate.name, difference);
        if (std::ranges::count(differences, sentence) == 0) differences.push_back(sentence);
      }
    }
    if (fits.size() == 1) return fits.front();
    if (fits.empty()) continue;
    const std::string both = phrase(R"(both {} and {} fit the layer's tensors; choose with "case")",
                                    fits[0].source.name, fits[1].source.name);
    if (shapes == Shapes::same) throw std::invalid_argument(both);
    throw Misfit(both);
  }
  std::string message = "no example of the reference has the layer's tensors";
  differences.resize(std::min(differences.size(), shown));
  for (const std::string& difference : differences) message += "; " + difference;
  throw Misfit(message);
}

}  // namespace gradgate
