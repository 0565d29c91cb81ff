#include "reports/gate/stored_report.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "harness/base/os/files.h"
#include "reports/json.h"
#include "reports/target_name.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

bool is_a_path(const std::string& target) {
  return !target.empty() && !is_built_in(target) && target != operators_target;
}

fs::path folder_of(const std::string& path) { return fs::weakly_canonical(fs::absolute(path).parent_path()); }

/// A target that is a link keeps its own name.
void rebase_targets(Report& report, const fs::path& from, const fs::path& to) {
  const auto rebase = [&](std::string& word) {
    TargetName name(word);
    if (!is_a_path(name.file)) return;
    const fs::path file = from / name.file;
    std::error_code unreadable;
    name.file =
        (fs::weakly_canonical(file.parent_path(), unreadable) / file.filename()).lexically_proximate(to);
    if (!unreadable) word = name.word();
  };
  for (CaseRecord& record : report.cases) rebase(record.target);
  std::ranges::for_each(report.selection.targets, rebase);
}

}  // namespace

Report read_report(const std::string& role, const std::string& path) {
  constexpr std::size_t most_bytes = 256 << 20;  // About 400,000 results.
  return parse_file(role, path, most_bytes, [](std::string_view text) {
    Report report = report_from_json(text);
    if (!report.complete)
      throw std::runtime_error("it is marked incomplete, because its run was interrupted");
    return report;
  });
}

void find_targets(Report& report, const std::string& path) {
  std::set<std::string> targets;
  for (const CaseRecord& record : report.cases) {
    if (is_a_path(record.target)) targets.insert(record.target);
  }
  std::vector<fs::path> folders{folder_of(path), fs::current_path()};
  for (const fs::path& start : std::vector(folders)) {
    for (fs::path folder = start; folder != folder.root_path();)
      folders.push_back(folder = folder.parent_path());
  }
  const auto found_in = [&](const fs::path& folder) {
    std::error_code unreadable;
    return std::ranges::count_if(targets,
                                 [&](const auto& target) { return fs::exists(folder / target, unreadable); });
  };
  rebase_targets(report, *std::ranges::max_element(folders, {}, found_in), fs::current_path());
}

void name_targets_from(Report& report, const std::string& path) {
  rebase_targets(report, fs::current_path(), folder_of(path));
}

}  // namespace gradgate
