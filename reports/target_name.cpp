#include "reports/target_name.h"

#include <filesystem>

namespace gradgate {

TargetName::TargetName(const std::string& word) : file(word) {
  const std::size_t colon = word.rfind(':');
  if (colon == std::string::npos || colon + 1 == word.size() || word.find('/', colon) != std::string::npos)
    return;
  if (!word.substr(0, colon).ends_with(".py")) return;
  file = word.substr(0, colon);
  function = word.substr(colon + 1);
}

std::string TargetName::case_name() const {
  return function.empty() ? "" : std::filesystem::path(file).stem().string() + ":" + function;
}

}  // namespace gradgate
