#include "reports/gate/stored_report.h"

#include "harness/base/os/files.h"
#include "reports/json.h"

namespace gradgate {

Report read_report(const std::string& role, const std::string& path) {
  constexpr std::size_t most_bytes = 256 << 20;  // About 400,000 results.
  return parse_file(role, path, most_bytes, [](std::string_view text) {
    Report report = report_from_json(text);
    if (!report.complete)
      throw std::runtime_error("it is marked incomplete, because its run was interrupted");
    return report;
  });
}

}  // namespace gradgate
