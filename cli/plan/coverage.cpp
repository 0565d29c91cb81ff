#include "cli/plan/coverage.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>

#include "cli/terminal.h"
#include "harness/base/os/files.h"
#include "harness/base/text.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

constexpr std::size_t max_list_bytes = 16 << 20;

std::set<std::string> wanted_classes(const CoverageSettings& settings, Pool& pool) {
  std::set<std::string> wanted;
  for (const std::string& path : settings.lists) {
    const auto names = parse_file("list of classes", path, max_list_bytes, parse_class_list);
    wanted.insert(names.begin(), names.end());
  }
  for (const std::string& package : settings.packages) {
    const Reply reply = pool.ask(python_worker, {action::package_classes, package}).reply;
    if (reply.classes.empty()) {
      throw std::runtime_error("cannot measure the coverage of " + in_quotes(package) + ": " +
                               reply.error.value_or("it defines no layer class"));
    }
    wanted.insert(reply.classes.begin(), reply.classes.end());
  }
  return wanted;
}

std::set<std::string> registered_names(const std::vector<RemoteCase>& cases) {
  std::set<std::string> names;
  for (const RemoteCase& each : cases) {
    names.insert(each.stand_in.framework->registry.begin(), each.stand_in.framework->registry.end());
    names.merge(registered_names(each.namesakes));
  }
  return names;
}

std::set<std::string> built_classes(const std::vector<RemoteCase>& cases, Pool& pool) {
  std::set<std::string> built;
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto& [stand_in, target, namesakes] = cases[i];
    built.insert(stand_in.covers.begin(), stand_in.covers.end());
    for (const RemoteCase& namesake : namesakes)
      built.insert(namesake.stand_in.covers.begin(), namesake.stand_in.covers.end());
    if (!stand_in.covers.empty() || contains(stand_in.tags, disruptive_tag)) continue;
    const Request request{action::case_classes, target.name.word(), stand_in.name,
                          stand_in.framework->engines.at(0)};
    batches.push_back({target.worker, {{i, request}}});
  }
  pool.run(std::move(batches), [&](const Completion& completion) {
    built.insert(completion.reply.classes.begin(), completion.reply.classes.end());
    if (completion.reply.error) {
      log_warning(in_quotes(cases[completion.id].name()) +
                  " covers no class, because it cannot be built: " + *completion.reply.error);
    }
  });
  return built;
}

}  // namespace

std::vector<std::string> parse_class_list(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string> names;
  std::size_t number = 0;
  for (const auto part : std::views::split(text, '\n')) {
    ++number;
    std::string_view line(part.begin(), std::ranges::find(part, '#'));
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (line.empty()) continue;
    line.remove_prefix(line.find_first_not_of(" \t\r"));
    if (printable_line(line) != line) {
      throw std::runtime_error("line " + std::to_string(number) +
                               " is not a name in UTF-8: " + in_quotes(line));
    }
    names.emplace_back(line);
  }
  if (names.empty()) throw std::runtime_error("it names no class");
  return names;
}

bool is_named(const std::string& built, const std::string& listed) {
  std::string_view name = built;
  if (listed.find('<') == std::string::npos) name = name.substr(0, name.find('<'));
  if (name.ends_with("Impl") && !listed.ends_with("Impl"))
    name.remove_suffix(std::string_view("Impl").size());
  return built == listed || name == listed || name.ends_with("::" + listed) || name.ends_with("." + listed);
}

std::optional<Coverage> measure_coverage(const std::vector<RemoteCase>& cases,
                                         const CoverageSettings& settings, Pool& pool) {
  const bool named = !settings.packages.empty() || !settings.lists.empty();
  if (!named && !settings.required) return std::nullopt;
  const std::set<std::string> wanted = named ? wanted_classes(settings, pool) : registered_names(cases);
  if (wanted.empty()) {
    throw std::runtime_error(
        "coverage is required, but of what? Give --coverage or --coverage-list, or a plugin with a registry");
  }
  const std::set<std::string> built = built_classes(cases, pool);
  Coverage coverage{.classes = wanted.size(), .required = settings.required};
  for (const std::string& name : wanted) {
    const auto is_this = [&](const std::string& each) { return is_named(each, name); };
    if (!built.contains(name) && std::ranges::none_of(built, is_this)) coverage.uncovered.push_back(name);
  }
  return coverage;
}

}  // namespace gradgate
