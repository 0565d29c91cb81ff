#include "cli/options/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <stdexcept>

#include "cli/conclusion.h"
#include "cli/options/config.h"
#include "cli/options/flags.h"
#include "cli/options/rerun.h"
#include "cli/terminal.h"
#include "harness/base/text.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

struct Subcommand {
  Command command;
  const char* name;
  const char* help;
};

constexpr std::array subcommands{
    Subcommand{Command::check, "check", "Check layers against the contracts"},
    Subcommand{Command::list, "list", "List the cases of targets"},
    Subcommand{Command::engines, "engines", "List the engines, with their devices and drivers"},
    Subcommand{Command::merge, "merge", "Join the JSON reports of shards into the report of the whole run"},
    Subcommand{Command::scaffold, "scaffold", "Print cases for a Python package, or a manifest for shaders"}};

constexpr const char* exit_codes =
    "Exit codes: 0 something was verified and nothing failed; 1 a failure or an error; 2 could not run as "
    "asked; 3 something is inconclusive, or nothing was verified.\n";

std::vector<Flag> flags_of(Command command) {
  std::vector<Flag> taken = flags();
  std::erase_if(taken, [&](const Flag& flag) { return std::ranges::count(flag.commands, command) == 0; });
  return taken;
}

void declare(CLI::App& app, const Subcommand& subcommand, std::vector<std::string>& operands) {
  CLI::App* const parser = app.add_subcommand(subcommand.name, subcommand.help);
  if (subcommand.command == Command::merge) {
    parser->add_option("REPORT", operands, "The JSON report of each shard")->required()->type_name("");
  } else if (subcommand.command == Command::scaffold) {
    parser->add_option("SOURCE", operands, "A Python package, or a forward shader and then its backward ones")
        ->required()
        ->type_name("");
  } else {
    parser
        ->add_option("TARGET", operands,
                     "catalogue (the default), faults, a plugin libNAME.so, file.py, file.py:function, "
                     "NAME.gradgate.json, or a folder")
        ->type_name("");
  }
  for (const Flag& flag : flags_of(subcommand.command)) {
    if (flag.value.empty()) {
      parser->add_flag(flag.name, flag.help)->disable_flag_override();
    } else {
      parser->add_option(flag.name, flag.help)->type_name(flag.value)->take_all();
    }
  }
}

[[noreturn]] void refuse_command(const CLI::App& app) {
  std::vector<std::string> names;
  names.reserve(subcommands.size());
  for (const Subcommand& subcommand : subcommands) names.emplace_back(subcommand.name);
  const std::string problem = app.remaining().empty()
                                  ? "no command was given"
                                  : "unknown command " + in_quotes(app.remaining().front());
  throw std::runtime_error(problem + "; the commands are " + listed(names) + " (see gradgate --help)");
}

void refuse_unknown_flags(const CLI::App& parser, Command command) {
  std::vector<std::string> unknown = parser.remaining();
  std::erase(unknown, "--");
  if (unknown.empty()) return;
  std::vector<std::string> names;
  for (const Flag& flag : flags_of(command)) names.push_back(flag.name);
  throw std::runtime_error("unknown flag " + in_quotes(unknown.front()) + "; the flags of `gradgate " +
                           parser.get_name() + "` are " + listed(names));
}

void apply(const Flag& flag, const std::vector<std::string>& values, Settings& settings) {
  try {
    for (const std::string& value : values) {
      // CLI11 takes the next word as the value even if it is a flag, which would name a report "--strict".
      if (value.empty() || value.starts_with("--")) throw std::invalid_argument("expected " + flag.value);
    }
    flag.apply(settings, values);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(flag.name + " " + in_quotes(listed(values)) + ": " + error.what());
  }
  if (flag.recorded)
    settings.recorded_flags[flag.name] = flag.value.empty() ? std::vector<std::string>() : values;
  if (flag.replay == Flag::Replay::drops) return;
  settings.replay_flags.push_back(flag.name);
  if (!flag.value.empty()) settings.replay_flags.push_back(values.back());
}

Settings configured(const CLI::App& parser, Command command) {
  if (command == Command::merge || command == Command::scaffold) return {};
  const std::vector<std::string>& named = parser.get_option(config_flag)->results();
  if (!named.empty()) return read_config(named.back());
  const std::string found = find_config();
  if (found.empty()) return {};
  log_note("using the configuration " + in_quotes(found));
  Settings settings = read_config(found);
  if (found != default_config)
    settings.workers.project = std::filesystem::canonical(std::filesystem::path(found).parent_path());
  return settings;
}

/// Before anything can go wrong, even a flag: the merge would take an old report for this run's.
void discard_old_shard(const CLI::App& check) {
  const auto last = [&](const char* flag) {
    const std::vector<std::string>& values = check.get_option(flag)->results();
    return values.empty() ? "" : values.back();
  };
  if (check.get_option("--shard")->empty()) return;
  discard_reports({.baseline = last("--baseline"),
                   .config = last(config_flag),
                   .reports = {last("--json"), last("--junit"), last("--html")}});
}

/// Whoever names cases outright means those cases, whatever the configuration would select.
void drop_configured_selection(const CLI::App& parser, Settings& settings) {
  const CLI::Option* const filter = parser.get_option_no_throw("--filter");
  if (filter == nullptr || filter->empty() || std::ranges::any_of(filter->results(), has_wildcards)) return;
  settings.selection.tags.clear();
  settings.selection.skip_tags.clear();
}

Invocation interpret(const CLI::App& parser, Command command, const std::vector<std::string>& operands) {
  refuse_unknown_flags(parser, command);
  Invocation invocation{command, configured(parser, command)};
  Settings& settings = invocation.settings;
  drop_configured_selection(parser, settings);
  std::map<std::string, std::vector<std::string>> repeated;
  if (const CLI::Option* rerun = parser.get_option_no_throw(rerun_flag); rerun != nullptr && !rerun->empty())
    repeated = select_rerun(rerun->results().back(), settings);
  if (command == Command::merge || command == Command::scaffold) {
    invocation.operands = operands;
  } else if (!operands.empty()) {
    // These describe the configured targets, not the ones that replace them.
    settings.coverage = {};
    settings.selection.filters.clear();
    settings.selection.tags.clear();
    settings.selection.targets = operands;
    settings.targets_are_configured = false;
  }
  for (const Flag& flag : flags_of(command)) {
    if (const CLI::Option* option = parser.get_option(flag.name); !option->empty()) {
      apply(flag, option->results(), settings);
    } else if (repeated.contains(flag.name) && flag.value.empty() == repeated.at(flag.name).empty()) {
      apply(flag, repeated.at(flag.name), settings);
    }
  }
  std::string engines;
  for (const std::string& engine : settings.selection.engines)
    engines += (engines.empty() ? "" : ",") + engine;
  if (!engines.empty()) settings.workers.variables["GRADGATE_ENGINES"] = engines;
  settings.workers.devices = std::ranges::count_if(settings.selection.engines, [](const std::string& engine) {
    return engine != host_engine && !contains(bundled_engines, engine);
  });
  if (settings.seeds - 1 > std::numeric_limits<std::uint64_t>::max() - settings.seed) {
    throw std::runtime_error("--seeds counts past the largest seed; choose a smaller --seed");
  }
  return invocation;
}

}  // namespace

std::optional<Invocation> parse_arguments(int count, const char* const* arguments) {
  CLI::App app("Can this layer be trusted to train, copy and restore?", "gradgate");
  app.allow_extras()->require_subcommand(0, 1)->footer(exit_codes);
  app.set_version_flag("--version", "gradgate " GRADGATE_VERSION);
  std::vector<std::string> operands;
  for (const Subcommand& subcommand : subcommands) declare(app, subcommand, operands);
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError&) {
    discard_old_shard(*app.get_subcommand("check"));
    throw;
  }
  discard_old_shard(*app.get_subcommand("check"));
  for (const Subcommand& subcommand : subcommands) {
    if (app.got_subcommand(subcommand.name) && app.remaining().empty()) {
      Invocation invocation = interpret(*app.get_subcommand(subcommand.name), subcommand.command, operands);
      invocation.settings.words.assign(arguments + 1, arguments + count);
      return invocation;
    }
  }
  refuse_command(app);
}

}  // namespace gradgate
