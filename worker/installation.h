// What the command and the native worker both know: where gradgate's own files are, and the names of targets.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gradgate {

inline constexpr const char* catalogue_target = "catalogue";

/// PyTorch's own operator and module samples, which the Python worker makes cases of.
inline constexpr const char* operators_target = "operators";

inline bool is_built_in(std::string_view target) { return target == catalogue_target || target == "faults"; }
inline bool is_manifest(std::string_view target) { return target.ends_with(".gradgate.json"); }

std::filesystem::path native_worker();
/// Holds the Python package in a build tree or a CMake installation; the wheel has no such folder.
std::filesystem::path python_folder();
bool is_installed(const std::string& built_in);
/// Throws if this installation leaves it out.
std::filesystem::path built_in_plugin(const std::string& built_in);

}  // namespace gradgate
