#include "harness/state/trial.h"

#include <algorithm>
#include <utility>

#include "harness/state/form.h"

namespace gradgate {

std::unique_ptr<Subject> Trial::build(Twin twin) const {
  if (twin == Twin::float64 && !no_float64.empty()) throw Unsupported(no_float64);
  const bool is_oracle = twin == Twin::oracle || twin == Twin::narrow_oracle;
  if (is_oracle && !has_oracle()) throw Unsupported("the case has no reference");
  const bool on_own_engine = twin == Twin::shipped || twin == Twin::reseeded;
  Build request{.engine = on_own_engine ? engine : host_engine,
                .seed = seed,
                .example = example,
                .float64 = twin == Twin::float64 || twin == Twin::oracle,
                .parameters = parameters,
                .oracle = is_oracle};
  if (twin == Twin::reseeded) request.layer_seed = Key(seed).fork("stranger").bits() >> 33;

  std::unique_ptr<Subject> subject = checked->build(request);
  if (!refused.empty() || !other_inputs.empty()) {
    const std::vector<Slot> slots = subject->slots();
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (std::ranges::count(refused, slots[i].name) > 0) subject->hold_constant(i);
      const auto other = std::ranges::find(other_inputs, slots[i].name, &OtherInput::name);
      if (other == other_inputs.end()) continue;
      if (other->shape == slots[i].shape) {
        subject->restore(i, *other->values, {0, slots[i].size()}, Route::in_place);
      } else {
        subject->replace_input(i, other->shape, values_of(*other->values));
      }
    }
  }
  return keeps_forms ? within_forms(std::move(subject)) : std::move(subject);
}

Pass Trial::pass(bool autograd) const {
  // 31 bits, which every generator accepts.
  return {.mode = mode.value_or(Mode::train),
          .autograd = autograd && !declared.forward_only,
          .seed = key().fork("pass").bits() >> 33,
          .inputs = inputs};
}

Dtype Trial::shipped_type(const Slot& slot) const {
  if (shipped_types.empty()) return slot.dtype;
  // A lazy tensor is not listed, and is likely to have the type of the others.
  const auto found = shipped_types.find(slot.name);
  const Dtype shipped = (found == shipped_types.end() ? shipped_types.begin() : found)->second;
  return epsilon(shipped) > epsilon(slot.dtype) ? shipped : slot.dtype;
}

bool Trial::ships_wide() const {
  return engine == host_engine && !shipped_types.empty() &&
         std::ranges::all_of(shipped_types, [](const auto& entry) { return entry.second == Dtype::float64; });
}

double Trial::tolerance_of(const Slot& slot) const {
  double bound = 0;
  for (const auto& tolerance : declared.tolerances) {
    if (slot.is_among(tolerance.tensors)) bound = std::max(bound, tolerance.bound);
  }
  return bound;
}

std::string Trial::how_to(const std::string& declaration, const std::string& otherwise) const {
  if (!checked->framework) return otherwise;
  const auto found = checked->framework->how_to.find(declaration);
  return found == checked->framework->how_to.end() ? otherwise : found->second;
}

}  // namespace gradgate
