#include "harness/base/phrase.h"

namespace gradgate {

std::string fill_in(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string percent(double fraction) {
  return fraction >= 1 ? phrase("{:.0f}%", 100 * fraction) : phrase("{:.3g}%", 100 * fraction);
}

}  // namespace gradgate
