#include "harness/state/trial.h"

#include <algorithm>
#include <utility>

namespace gradgate {

std::unique_ptr<Subject> Trial::build(Twin twin) const {
  if (instance == Twin::float64 && !no_float64.empty()) throw Unsupported(no_float64);
  Build request{.engine = engine, .seed = seed, .example = example, .float64 = instance == Twin::float64};
  if (instance == Twin::host || instance == Twin::float64) request.engine = host_engine;
  if (instance == Twin::reseeded) request.layer_seed = Key(seed).fork("stranger").bits() >> 33;

  const bool spare_fits = instance == Twin::shipped && example == 0 && ledger->spare;
  std::unique_ptr<Subject> subject = spare_fits ? std::move(ledger->spare) : checked->build(request);
  if (!refused.empty()) {
    const std::vector<Slot> slots = subject->slots();
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (std::ranges::count(refused, slots[i].name) > 0) subject->hold_constant(i);
    }
  }
  return subject;
}

Pass Trial::pass(bool autograd) const {
  // 31 bits, which every generator accepts.
  return {.mode = mode.value_or(Mode::train),
          .autograd = autograd,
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

std::string Trial::how_to(const std::string& declaration) const {
  if (!checked->framework) return "";
  const auto found = checked->framework->how_to.find(declaration);
  return found == checked->framework->how_to.end() ? "" : found->second;
}

}  // namespace gradgate
