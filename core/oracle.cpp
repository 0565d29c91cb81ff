#include "core/oracle.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "adapters/shader/text.h"
#include "core/phrase.h"

namespace gradgate::shader {
namespace {

struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An input that the reference takes by position is matched by its position among the manifest's inputs.
std::size_t counterpart(const Tensor& tensor, std::size_t input_position, const std::vector<Slot>& slots) {
  const bool named = !tensor.reference_name.empty();
  const std::string& name = named ? tensor.reference_name : tensor.name;
  auto found = std::ranges::find(slots, name, &Slot::name);
  if (found == slots.end() && !named && tensor.slot().is_input()) {
    found = std::ranges::find(slots, phrase("input{}", input_position), &Slot::name);
  }
  if (found == slots.end()) {
    throw Mismatch(phrase("has no tensor \"{}\" (it has {})", name,
                          listing(slots | std::views::transform(&Slot::name))));
  }
  if (found->shape != tensor.shape) {
    throw Mismatch(
        phrase("has \"{}\" as {}, not {}", found->name, bracketed(found->shape), bracketed(tensor.shape)));
  }
  return found - slots.begin();
}

/// For each slot of the program, the index of the reference's. Throws Mismatch.
std::vector<std::size_t> match_slots(const Program& program, const std::vector<Slot>& slots) {
  std::vector<std::size_t> matched;
  std::size_t inputs = 0;
  for (const std::size_t index : program.all(Use::slot)) {
    matched.push_back(counterpart(program.tensors[index], inputs, slots));
    if (program.tensors[index].slot().is_input()) ++inputs;
  }
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const auto uses = std::ranges::count(matched, index);
    if (uses == 1 || (uses == 0 && slots[index].role == Role::buffer)) continue;
    throw Mismatch(phrase("has \"{}\", which matches {} tensors of the manifest", slots[index].name, uses));
  }
  return matched;
}

class ReferenceSubject final : public Subject {
 public:
  ReferenceSubject(std::shared_ptr<const Program> program, std::unique_ptr<Subject> inner, const Build& build)
      : program_(std::move(program)), inner_(std::move(inner)) {
    const std::vector<Slot> inner_slots = inner_->slots();
    matched_ = match_slots(*program_, inner_slots);
    const std::vector<Words> values = program_->initial_values(build);
    for (std::size_t slot = 0; slot < matched_.size(); ++slot) {
      const Tensor& tensor = program_->tensors[slot];
      slots_.push_back({tensor.name, tensor.role, tensor.shape, inner_slots[matched_[slot]].dtype});
      inner_->write(matched_[slot], 0, tensor.decode(values[slot]), Route::in_place);
      if (!slots_[slot].differentiable() && inner_slots[matched_[slot]].role == Role::input) {
        inner_->hold_constant(matched_[slot]);
      }
    }
    inner_->flush_caches();
  }

  std::vector<Slot> slots() override { return slots_; }

  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    inner_->read(matched_.at(slot), offset, values);
  }

  void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) override {
    inner_->write(matched_.at(slot), offset, values, route);
  }

  Forward forward(const Pass& pass) override {
    // A program has no modes, so the reference stays in the one that its author built it in.
    Pass as_built = pass;
    as_built.mode = inner_->mode().value_or(pass.mode);
    Forward result = inner_->forward(as_built);
    const std::vector<std::size_t> outputs = program_->all(Use::output);
    if (result.outputs.size() != outputs.size()) {
      throw std::runtime_error(phrase("the reference returns {} tensors, but the manifest has {} outputs",
                                      result.outputs.size(), outputs.size()));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& tensor = program_->tensors[outputs[i]];
      if (result.outputs[i].shape != tensor.shape) {
        throw std::runtime_error(phrase("the reference returns {} for \"{}\", but the manifest says {}",
                                        bracketed(result.outputs[i].shape), tensor.name,
                                        bracketed(tensor.shape)));
      }
      result.outputs[i].name = tensor.name;
    }
    return result;
  }

  void backward(std::span<const Values> upstream, const Backward& options) override {
    inner_->backward(upstream, options);
  }

  bool has_gradient(std::size_t slot) override {
    return slots_.at(slot).differentiable() && inner_->has_gradient(matched_[slot]);
  }

  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    inner_->read_gradient(matched_.at(slot), offset, values);
  }

  void flush_caches() override { inner_->flush_caches(); }

  void hold_constant(std::size_t slot) override {
    inner_->hold_constant(matched_.at(slot));
    slots_[slot].role = Role::constant;
  }

  std::optional<Mode> mode() override { return std::nullopt; }
  Declarations declarations() override { return program_->declarations; }

 private:
  std::shared_ptr<const Program> program_;
  std::unique_ptr<Subject> inner_;
  std::vector<std::size_t> matched_;
  std::vector<Slot> slots_;
};

/// Adds to `differences` for each example that does not fit.
std::optional<std::size_t> fitting_example(const Program& program, const Case& candidate,
                                           std::vector<std::string>& differences) {
  for (std::size_t example = 0, examples = 1; example < examples; ++example) {
    const std::unique_ptr<Subject> subject = candidate.build({.example = example});
    examples = subject->declarations().examples;
    try {
      match_slots(program, subject->slots());
      return example;
    } catch (const Mismatch& mismatch) {
      differences.push_back(phrase("{} {}", candidate.name, mismatch.what()));
    }
  }
  return std::nullopt;
}

}  // namespace

Reference find_reference(const Program& program, std::span<const Case> candidates) {
  constexpr std::size_t shown = 4;
  std::optional<Reference> found;
  std::vector<std::string> differences;
  for (const Case& candidate : candidates) {
    const std::optional<std::size_t> example = fitting_example(program, candidate, differences);
    if (!example) continue;
    if (found) {
      throw std::invalid_argument(phrase(R"(both {} and {} fit the manifest's tensors; choose with "case")",
                                         found->source.name, candidate.name));
    }
    found = {candidate, *example};
  }
  if (found) return *found;
  std::string message = "no example of the reference has the manifest's tensors";
  if (!program.size.empty()) message += " at " + program.size;
  for (const std::string& difference : differences | std::views::take(shown)) message += "; " + difference;
  throw Unsupported(message);
}

std::unique_ptr<Subject> make_reference_subject(std::shared_ptr<const Program> program,
                                                const Reference& reference, const Build& build) {
  Build inner = build;
  inner.example = reference.example;
  return std::make_unique<ReferenceSubject>(std::move(program), reference.source.build(inner), build);
}

}  // namespace gradgate::shader
