#include "harness/base/phrase.h"

namespace gradgate {

std::string fill_in(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string percent(double fraction) {
  // Beside an expected value of nearly 0, the digits of a larger figure mean nothing.
  if (fraction > 100) return "more than 10000%";
  return fraction >= 1 ? phrase("{:.0f}%", 100 * fraction) : phrase("{:.3g}%", 100 * fraction);
}

}  // namespace gradgate
