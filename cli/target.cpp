#include "cli/target.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "cli/files.h"
#include "cli/worker/installation.h"
#include "reports/codec.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kinds =
    "a target is catalogue, faults, a plugin (libNAME.so), file.py, file.py:function, a shader manifest "
    "(NAME.gradgate.json), or a folder of Python files and manifests";

bool has_python_reference(const std::string& manifest) {
  constexpr std::size_t max_manifest_bytes = 16 << 20;
  try {
    const Json json = parse_json(read_file(manifest, max_manifest_bytes));
    return TargetName(json.at("reference").at("target").get<std::string>()).is_python();
  } catch (const std::exception&) {
    return false;  // It has no reference, or it is broken and the worker will say how.
  }
}

bool is_plugin(const fs::path& file) {
  return file.extension() == ".so" || file.filename().string().find(".so.") != std::string::npos;
}

std::string worker_for(const TargetName& name) {
  if (name.is_python()) return python_worker;
  if (is_manifest(name.file)) return has_python_reference(name.file) ? python_worker : ":manifests";
  // Plugins get a process each, so that none can change what another registers or links to.
  return name.file;
}

std::vector<Target> search_folder(const std::string& folder) {
  std::vector<Target> found;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string leaf = entry->path().filename();
    const TargetName name(entry->path());
    if (leaf.starts_with('.') || leaf.starts_with('_') || fs::exists(entry->path() / "pyvenv.cfg")) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && (leaf.ends_with(".py") || is_manifest(leaf))) {
      found.push_back({name, worker_for(name), folder});
    }
  }
  if (found.empty())
    throw std::runtime_error("the folder " + in_quotes(folder) + " has no Python file or shader manifest");
  std::ranges::sort(found, {}, [](const Target& target) { return target.name.file; });
  return found;
}

std::vector<Target> resolve(const std::string& word) {
  const TargetName name(word);
  if (is_built_in(word)) {
    built_in_plugin(word);
  } else if (fs::is_directory(word)) {
    return search_folder(word);
  } else if (!fs::exists(name.file)) {
    throw std::runtime_error("the target " + in_quotes(word) + " does not exist; " + kinds);
  } else if (!name.is_python() && !is_manifest(word) && !is_plugin(word)) {
    throw std::runtime_error("cannot tell what " + in_quotes(word) + " is; " + kinds);
  }
  return {{name, worker_for(name)}};
}

}  // namespace

TargetName::TargetName(const std::string& word) : file(word) {
  const std::size_t colon = word.rfind(':');
  if (colon == std::string::npos || colon + 1 == word.size() || word.find('/', colon) != std::string::npos)
    return;
  if (!word.substr(0, colon).ends_with(".py")) return;
  file = word.substr(0, colon);
  function = word.substr(colon + 1);
}

std::string TargetName::case_name() const {
  return function.empty() ? "" : fs::path(file).stem().string() + ":" + function;
}

std::vector<Target> resolve_targets(const std::vector<std::string>& words) {
  if (words.empty()) return resolve(catalogue_target);
  std::vector<Target> targets;
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::string& word : words) {
    for (Target& target : resolve(word)) {
      if (seen.emplace(identity(target.name), target.name.function).second)
        targets.push_back(std::move(target));
    }
  }
  return targets;
}

std::string identity(const TargetName& name) {
  return is_built_in(name.file) ? name.file : fs::weakly_canonical(name.file).string();
}

}  // namespace gradgate
