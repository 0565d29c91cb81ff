// The table of flags: who takes each, and what it sets.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/options/arguments.h"

namespace gradgate {

inline constexpr const char* config_flag = "--config";
inline constexpr const char* rerun_flag = "--rerun";

struct Flag {
  /// Every value that was given, in order. Throws std::invalid_argument for a bad one.
  using Apply = std::function<void(Settings& settings, const std::vector<std::string>& values)>;
  enum class Replay { drops, repeats };

  std::string name;
  std::string value;  ///< The name of its value in the help; empty for a switch.
  std::string help;
  std::vector<Command> commands;
  Apply apply;
  Replay replay = Replay::drops;
  /// It bears on results, so a report records it: shards must agree on it, and --rerun repeats it.
  bool recorded = false;
};

std::vector<Flag> flags();

}  // namespace gradgate
