// Finding the layer classes that no case builds.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options/settings.h"
#include "cli/plan/inventory.h"
#include "cli/pool/pool.h"
#include "reports/report.h"

namespace gradgate {

/// One name on each line; `#` starts a comment. Throws std::runtime_error, naming the line, for other text.
std::vector<std::string> parse_class_list(std::string_view text);

/// Whether a class that a case builds is the one that a list names. The list may leave out outer namespaces,
/// template arguments and the Impl of a LibTorch module.
bool is_named(const std::string& built, const std::string& listed);

/// Whatever the selection, builds each case once that does not say what it covers, apart from disruptive
/// ones. With no list or package, what is required is the plugins' registries. Empty if nothing was asked
/// for.
std::optional<Coverage> measure_coverage(const std::vector<RemoteCase>& cases,
                                         const CoverageSettings& settings, Pool& pool);

}  // namespace gradgate
