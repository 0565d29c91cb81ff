// Shader files to SPIR-V.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gradgate::shader {

using Words = std::vector<std::uint32_t>;
using Defines = std::map<std::string, std::string>;

/// The file that `name` means in a file of `folder`. A backslash separates folders too, as Windows has it.
std::filesystem::path beside(const std::filesystem::path& folder, std::string name);

/// Throws std::invalid_argument if the file cannot be read, or has more bytes than `limit`.
std::string read_file(const std::filesystem::path& file, std::uintmax_t limit);

Words compile_glsl(const std::string& text);

/// Reads a file that ends in ".spv" as it is, and compiles any other as a GLSL compute shader.
/// Throws std::invalid_argument; for a GLSL error the message holds its file and line.
Words load_spirv(const std::filesystem::path& file, const Defines& defines);

}  // namespace gradgate::shader
