#include "contracts/support/not_finite.h"

#include <cmath>

#include "harness/base/phrase.h"

namespace gradgate {

std::optional<Finding> first_not_finite(const Reading& reading, Occurrences bad, std::string_view where) {
  if (bad.count == 0) return std::nullopt;
  const Shape index = unravel(bad.first, reading.shape);
  const bool nan = std::isnan(reading.values->at(bad.first));
  return Finding{
      .tensor = reading.name,
      .kind = nan ? kinds::nan : kinds::infinite,
      .message = phrase("{} is {} at {}{}{} ({} of {} elements)", reading.label(), nan ? "NaN" : "infinite",
                        to_string(index), where.empty() ? "" : " ", where, bad.count, reading.values->size()),
      .shape = reading.shape,
      .index = index};
}

}  // namespace gradgate
