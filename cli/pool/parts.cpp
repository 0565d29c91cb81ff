#include "cli/pool/parts.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include "harness/base/json/codec.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

// Read by python/gradgate/_library/parts.py and adapters/libtorch/parts/cases.cpp.
constexpr const char* whole_cases = "GRADGATE_PARTS_WHOLE";  ///< A glob on each line.
constexpr const char* progress_file = "GRADGATE_PARTS_PROGRESS";

/// For cutting one case, whose function may be the first to import its framework.
constexpr double least_seconds = 30;

}  // namespace

bool cuts_into_parts(const WorkerSettings& settings) { return settings.variables.contains("GRADGATE_PARTS"); }

void prepare_parts(Settings& settings) {
  if (!cuts_into_parts(settings.workers)) return;
  auto& variables = settings.workers.variables;
  variables["GRADGATE_PARTS_SET"] = dump_json(settings.parameters);
  variables["GRADGATE_PARTS_SECONDS"] =
      std::to_string(std::lround(std::clamp(settings.workers.timeout, least_seconds, 1e9)));
  for (const ConfiguredFailure& known : settings.known_failures) variables[whole_cases] += known.cases + "\n";
}

void follow_cutting(WorkerSettings& settings, const std::filesystem::path& file) {
  settings.variables[progress_file] = file;
}

bool keep_fatal_case_whole(WorkerSettings& settings) {
  if (!settings.variables.contains(progress_file)) return false;
  std::string name;
  if (!std::getline(std::ifstream(settings.variables.at(progress_file)), name)) return false;
  std::string& whole = settings.variables[whole_cases];
  const std::string line = exact_filter(name) + "\n";
  if (("\n" + whole).find("\n" + line) != std::string::npos) return false;
  whole += line;
  return true;
}

}  // namespace gradgate
