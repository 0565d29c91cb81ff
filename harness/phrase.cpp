#include "harness/phrase.h"

namespace gradgate {

std::string fill_in(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace gradgate
