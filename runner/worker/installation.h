// Where gradgate's own files are.
#pragma once

#include <filesystem>
#include <string>

namespace gradgate {

std::filesystem::path native_worker();
/// Holds the Python package in a build tree or a CMake installation; the wheel has no such folder.
std::filesystem::path python_folder();
bool is_installed(const std::string& built_in);
/// Throws if this installation leaves it out.
std::filesystem::path built_in_plugin(const std::string& built_in);

}  // namespace gradgate
