// The findings of one result as text: what is wrong, where, the evidence and the likely cause.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "reports/console.h"

namespace gradgate {

/// Findings that differ only in mode are shown once,
/// and those that follow from a stage's fault are named beneath it.
std::string format_findings(std::span<const Finding> findings, const ConsoleStyle& style);

/// Such as "heads=2 length=33".
std::string format_point(const std::map<std::string, std::string>& point);

/// Printable text, with every line after the first indented by `width`.
std::string hanging(std::string_view text, std::size_t width);

}  // namespace gradgate
