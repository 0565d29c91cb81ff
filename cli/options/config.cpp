#include "cli/options/config.h"

#include <algorithm>

#include "harness/base/json/codec.h"
#include "harness/base/os/files.h"
#include "reports/target_name.h"
#include "reports/upgrade.h"

namespace gradgate {

struct ConfigFile {
  Settings settings;
  std::string schema;
  std::optional<std::string> memory_limit;
};

void fields(auto& io, Is<ConfiguredFailure> auto& known) {
  io.required("case", known.cases);
  io.required("contract", known.failure.contract);
  io.optional("engines", known.failure.engines);
  io.optional("tensors", known.failure.tensors);
  io.required("reason", known.failure.reason);
}

void fields(auto& io, Is<CoverageSettings> auto& coverage) {
  io.optional("packages", coverage.packages);
  io.optional("lists", coverage.lists);
  io.optional("required", coverage.required);
}

void fields(auto& io, Is<ConfigFile> auto& file) {
  auto& settings = file.settings;
  io.optional("$schema", file.schema);
  io.optional("targets", settings.selection.targets);
  io.optional("filters", settings.selection.filters);
  io.optional("tags", settings.selection.tags);
  io.optional("skip_tags", settings.selection.skip_tags);
  io.optional("engines", settings.selection.engines);
  io.optional("contracts", settings.selection.contracts);
  io.optional("seed", settings.seed);
  io.optional("seeds", settings.seeds);
  io.optional("strict", settings.strict);
  io.optional("resolution", settings.resolution);
  io.optional("samples", settings.samples);
  io.optional("effort", settings.effort);
  io.optional("jobs", settings.workers.jobs);
  io.optional("timeout", settings.workers.timeout);
  io.optional("memory_limit", file.memory_limit);
  io.optional("python", settings.workers.python);
  io.optional("device", settings.workers.device);
  io.optional("coverage", settings.coverage);
  io.optional("known_failures", settings.known_failures);
}

namespace {

constexpr std::size_t max_config_bytes = 16 << 20;

void check_at(const std::string& place, const auto& check) {
  try {
    check();
  } catch (const std::invalid_argument& error) {
    throw BadValue(error.what(), place);
  }
}

std::string element(const std::string& list, std::size_t index) {
  return list + "[" + std::to_string(index) + "]";
}

void check_values(const Settings& settings) {
  check_at("seeds", [&] { checked_count(settings.seeds); });
  check_at("samples", [&] { checked_count(settings.samples.value_or(1)); });
  check_at("effort", [&] { checked_count(settings.effort); });
  check_at("resolution", [&] { checked_resolution(settings.resolution.value_or(1)); });
  check_at("jobs", [&] { checked_count(settings.workers.jobs.value_or(1)); });
  check_at("timeout", [&] { checked_timeout(settings.workers.timeout); });
  for (std::size_t i = 0; i < settings.selection.contracts.size(); ++i) {
    check_at(element("contracts", i), [&] { require_contract(settings.selection.contracts[i]); });
  }
  for (std::size_t i = 0; i < settings.known_failures.size(); ++i) {
    const KnownFailure& known = settings.known_failures[i].failure;
    const std::string place = element("known_failures", i);
    check_at(place + ".contract", [&] { require_contract(known.contract); });
    if (known.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
      throw BadValue("a known failure needs a reason", place + ".reason");
    }
  }
}

void anchor_paths(Settings& settings, const std::filesystem::path& folder) {
  for (std::string& target : settings.selection.targets) {
    const bool names_no_file =
        is_built_in(target) || target.empty() ||
        (target == operators_target && !std::filesystem::is_directory(folder / target));
    if (!names_no_file) target = folder / target;
  }
  for (std::string& list : settings.coverage.lists) list = folder / list;
  // A bare name is looked up on PATH.
  std::string& python = settings.workers.python;
  if (python.find('/') != std::string::npos) python = folder / python;
}

}  // namespace

Settings parse_config(std::string_view text, const std::filesystem::path& folder) {
  Json json = parse_json(text);
  upgrade_config(json);
  auto file = decode<ConfigFile>(json, UnknownKeys::refuse);
  Settings& settings = file.settings;
  if (file.memory_limit) {
    check_at("memory_limit", [&] { settings.workers.memory_limit = parse_memory_size(*file.memory_limit); });
  }
  check_values(settings);
  anchor_paths(settings, folder);
  if (settings.seeds > 1) settings.replay_flags = {"--seeds", "1"};
  settings.configuration_selects = !settings.selection.skip_tags.empty();
  return settings;
}

Settings read_config(const std::string& path) {
  Settings settings = parse_file("configuration", path, max_config_bytes, [&](std::string_view text) {
    return parse_config(text, std::filesystem::path(path).parent_path());
  });
  settings.config = path;
  return settings;
}

std::string find_config() {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  fs::path climb;
  for (fs::path folder = fs::current_path();; folder = folder.parent_path(), climb /= "..") {
    const bool shared =
        (fs::status(folder, unreadable).permissions() & fs::perms::sticky_bit) != fs::perms::none;
    if (shared && !climb.empty()) return "";
    // A broken link counts, so that reading it fails aloud.
    if (fs::exists(fs::symlink_status(folder / default_config, unreadable))) return climb / default_config;
    if (fs::exists(folder / ".git", unreadable) || folder == folder.root_path()) return "";
  }
}

}  // namespace gradgate
