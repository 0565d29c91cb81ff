#include "harness/base/result.h"

namespace gradgate {

std::string_view to_string(Status status) {
  constexpr std::array names{"pass", "fail", "known_failure", "inconclusive", "skipped", "error"};
  return names.at(static_cast<std::size_t>(status));
}

std::string_view to_string(Severity severity) {
  constexpr std::array names{"failure", "warning", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

}  // namespace gradgate
