// Plugins that were built with AddressSanitizer, whose runtime must be the first library of a process.
#pragma once

#include <string>

namespace gradgate {

/// Under --sanitize, starts this worker again with the runtime that the target of its first request needs.
/// Otherwise, or if there is no such runtime, it returns.
void restart_under_sanitizer(char** arguments);

/// Throws, saying what to do, if the plugin and this process disagree on the sanitizer.
void require_matching_sanitizer(const std::string& plugin);

}  // namespace gradgate
