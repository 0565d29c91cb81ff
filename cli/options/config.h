// gradgate.json: a project's targets, defaults and known failures (reports/schemas/config.schema.json).
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cli/options/settings.h"

namespace gradgate {

inline constexpr const char* default_config = "gradgate.json";

/// Paths in the text are taken from `folder`. Throws std::runtime_error, naming the place.
Settings parse_config(std::string_view text, const std::filesystem::path& folder);
/// Throws, naming the file and the place.
Settings read_config(const std::string& path);
/// The nearest gradgate.json in or above the working folder, as a path from there; empty if there is none.
/// The search ends at the top of a repository, and does not climb into a folder that all users share, such as
/// /tmp.
std::string find_config();

}  // namespace gradgate
