#include "adapters/shader/spirv/source.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <list>
#include <regex>
#include <shaderc/shaderc.hpp>
#include <stdexcept>

#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::uintmax_t max_file_bytes = 8 << 20;
constexpr std::size_t max_includes = 256;

std::string read_glsl(const std::filesystem::path& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string text = read_file(file, max_file_bytes);
  if (text.find('\0') != std::string::npos) {
    throw std::invalid_argument(file.string() +
                                " is not UTF-8 text; save GLSL as UTF-8, and SPIR-V as *.spv");
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

/// Finds an included file beside the one that includes it.
class Includer final : public shaderc::CompileOptions::IncluderInterface {
 public:
  shaderc_include_result* GetInclude(const char* requested, shaderc_include_type /*type*/, const char* from,
                                     std::size_t /*depth*/) override {
    auto& [name, text, result] = files_.emplace_back();
    try {
      if (files_.size() > max_includes) {
        throw std::invalid_argument(phrase("more than {} files are included", max_includes));
      }
      const auto file = beside(std::filesystem::path(from).parent_path(), requested);
      text = read_glsl(file);
      name = file.lexically_normal().string();
    } catch (const std::invalid_argument& error) {
      text = error.what();  // shaderc takes a file without a name as a failure, and its text as the cause.
    }
    result = {name.data(), name.size(), text.data(), text.size(), nullptr};
    return &result;
  }

  void ReleaseInclude(shaderc_include_result* /*result*/) override {}

 private:
  struct File {
    std::string name;
    std::string text;
    shaderc_include_result result;
  };
  std::list<File> files_;
};

void refuse_other_languages(const std::filesystem::path& file) {
  const std::string from = file.filename();
  const std::string to = file.stem().string() + ".spv";
  const std::map<std::string, std::pair<const char*, std::string>> languages{
      {".wgsl", {"WGSL", phrase("naga --keep-coordinate-space -g {} {}", from, to)}},
      {".hlsl",
       {"HLSL", phrase("dxc -spirv -Zi -T cs_6_2 -E main -fspv-target-env=vulkan1.1 {} -Fo {}", from, to)}},
      {".slang",
       {"Slang", phrase("slangc {} -g1 -target spirv -stage compute -entry main -o {}", from, to)}}};
  const auto found = languages.find(file.extension());
  if (found == languages.end()) return;
  throw std::invalid_argument(
      phrase("{} is {}, and gradgate compiles only GLSL. Compile it to SPIR-V, and name {} instead:\n  {}",
             from, found->second.first, to, found->second.second));
}

Words compile(const std::string& text, const std::filesystem::path& file, const Defines& defines,
              shaderc_env_version version) {
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan, version);
  options.SetGenerateDebugInfo();
  options.SetIncluder(std::make_unique<Includer>());
  for (const auto& [name, text] : defines) options.AddMacroDefinition(name, text);
  // Making a compiler sets up glslang's tables, which takes longer than compiling a small shader.
  static const shaderc::Compiler compiler;
  const auto result = compiler.CompileGlslToSpv(text, shaderc_compute_shader, file.c_str(), options);
  if (result.GetCompilationStatus() != shaderc_compilation_status_success) {
    std::string errors = result.GetErrorMessage();
    errors.erase(errors.find_last_not_of('\n') + 1);
    throw std::invalid_argument("the shader does not compile:\n" + errors);
  }
  return {result.begin(), result.end()};
}

}  // namespace

std::filesystem::path beside(const std::filesystem::path& folder, std::string name) {
  std::ranges::replace(name, '\\', '/');
  return folder / name;
}

std::string read_file(const std::filesystem::path& file, std::uintmax_t limit) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (error) throw std::invalid_argument(phrase("cannot read {}: {}", file.string(), error.message()));
  if (size > limit) {
    throw std::invalid_argument(phrase("{} is larger than {} MiB", file.string(), limit >> 20));
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw std::invalid_argument("cannot read " + file.string());
  }
  return bytes;
}

Words compile_glsl(const std::string& text) {
  return compile(text, "text", {}, shaderc_env_version_vulkan_1_1);
}

Words load_spirv(const std::filesystem::path& file, const Defines& defines) {
  if (file.extension() != ".spv") {
    const std::string text = read_glsl(file);
    // Without the line, glslang prints all of its built-in functions.
    if (!std::regex_search(text, std::regex("#[ \t]{0,80}version"))) {
      refuse_other_languages(file);
      throw std::invalid_argument(file.string() +
                                  R"( is not a GLSL shader: it has no line such as "#version 450")");
    }
    // The oldest version that will do, since more devices take it.
    try {
      return compile(text, file, defines, shaderc_env_version_vulkan_1_1);
    } catch (const std::invalid_argument&) {
      return compile(text, file, defines, shaderc_env_version_vulkan_1_3);
    }
  }
  if (!defines.empty())
    throw std::invalid_argument("\"defines\" cannot change a shader that is SPIR-V already");
  const std::string bytes = read_file(file, max_file_bytes);
  if (bytes.empty() || bytes.size() % sizeof(std::uint32_t) != 0) {
    throw std::invalid_argument(phrase("{} is not SPIR-V: it has {} bytes", file.string(), bytes.size()));
  }
  Words words(bytes.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

}  // namespace gradgate::shader
