#include "contracts/support/departures.h"

#include <algorithm>

#include "harness/base/phrase.h"
#include "harness/explain/pattern.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"

namespace gradgate {

Finding departure(const TwinTensor& tensor) {
  const Reading& expected = tensor.expected;
  if (!tensor.actual) {
    return {.tensor = expected.name,
            .kind = kinds::shape,
            .message = phrase("is missing, or does not have the shape {}", to_string(expected.shape))};
  }
  Finding finding = find_pattern(expected, *tensor.actual, tensor.found.noise);
  if (!tensor.finite) return finding;
  finding.error = tensor.found.bias;
  // One point may be too noisy to show the factor that many do.
  if (const std::optional<double> factor = tensor.factor();
      factor && finding.kind == kinds::mismatch && expected.values->size() > 1) {
    finding.kind = kinds::scaled;
    finding.message =
        phrase("is on average {:.4g} times what it should be, and {}", *factor, finding.message.substr(3));
  }
  return finding;
}

std::vector<std::string> lost_to_rounding(Rig& wide, Rig& narrow, const std::vector<TwinTensor>& gradients) {
  std::vector<std::string> excused;
  std::vector<std::string> doubted;
  for (const TwinTensor& gradient : gradients) {
    if (!gradient.departs || !gradient.finite || !gradient.below_rounding) continue;
    // Float16 is trained with a loss scale, because small gradients underflow.
    const bool underflows = narrow.precision() == Dtype::float16 && gradient.found.growth < 0 &&
                            gradient.expected.values->summarise().level < 0x1p-14;
    (underflows ? excused : doubted).push_back(gradient.expected.name);
  }
  if (doubted.empty()) return excused;

  std::vector<Shift> shifts;
  for (const std::size_t slot : wide.differentiable()) shifts.push_back(scaling(wide, slot, 0.125));
  TemporaryMove calmer(wide, shifts);
  std::vector<TwinTensor> again;
  try {
    again = compare_twins(wide, narrow).gradients;
  } catch (const LayerError&) {
    again.clear();  // Outside its domain nothing speaks for the layer.
  }
  calmer.go_back();
  narrow.adopt(wide);
  for (const TwinTensor& gradient : again) {
    const std::string& name = gradient.expected.name;
    if (!gradient.departs && !gradient.cancels && std::ranges::count(doubted, name) > 0)
      excused.push_back(name);
  }
  return excused;
}

}  // namespace gradgate
