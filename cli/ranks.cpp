#include "cli/ranks.h"

#include <cstdlib>
#include <string_view>

#include "cli/commands.h"
#include "cli/conclusion.h"

namespace gradgate {
namespace {

/// Other programs set RANK too, so it counts only beside a variable of torchrun's own.
bool is_later(const char* variable) {
  const char* const rank = std::getenv(variable);
  return std::getenv("TORCHELASTIC_RUN_ID") != nullptr && rank != nullptr && std::string_view(rank) != "0";
}

}  // namespace

int run_check_as_rank(Settings settings) {
  if (is_later("RANK")) settings.reports = {};
  const int code = run_check(settings);
  return is_later("LOCAL_RANK") && code != exit_cannot_run ? exit_verified : code;
}

}  // namespace gradgate
