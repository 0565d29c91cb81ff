#include "cli/plan/target.h"

#include <algorithm>
#include <cctype>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>

#include "cli/terminal.h"
#include "harness/base/json/codec.h"
#include "harness/base/os/files.h"
#include "runner/worker/installation.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_source_bytes = 64 << 20;

constexpr const char* kinds =
    "a target is catalogue, faults, a plugin (libNAME.so), file.py, file.py:function, a shader manifest "
    "(NAME.gradgate.json), or a folder of Python files and manifests";

bool has_python_reference(const std::string& manifest) {
  try {
    const Json json = parse_json(read_file(manifest, max_source_bytes));
    return TargetName(json.at("reference").at("target").get<std::string>()).is_python();
  } catch (const std::exception&) {
    return false;  // It has no reference, or it is broken and the worker will say how.
  }
}

std::string worker_for(const TargetName& name) {
  if (name.is_python()) return python_worker;
  if (is_manifest(name.file)) return has_python_reference(name.file) ? python_worker : ":manifests";
  // Plugins get a process each, so that none can change what another registers or links to.
  return name.file;
}

bool is_passed_over(const fs::path& path) {
  const std::string leaf = path.filename();
  std::error_code unreadable;
  const bool environment =
      fs::exists(path / "pyvenv.cfg", unreadable) || fs::exists(path / "conda-meta", unreadable);
  return leaf.starts_with('.') || leaf == "node_modules" || environment;
}

/// The worker decides, by parsing. This only spares a folder of manifests the need for Python.
bool may_hold_cases(const std::string& path) {
  return is_manifest(path) ||
         (path.ends_with(".py") && parse_file("file", path, max_source_bytes, [](std::string text) {
            std::ranges::transform(text, text.begin(),
                                   [](unsigned char letter) { return std::tolower(letter); });
            const auto has = [&](const char* word) { return text.find(word) != std::string::npos; };
            return has("case") || (has("import") && has("*"));
          }));
}

/// Real folders come before links, so that one that is reached both ways has its own path.
std::vector<std::string> files_in(const fs::path& folder) {
  std::vector<std::string> files;
  // A link to a folder above would bring in all that lies beside this one.
  std::set<fs::path> visited;
  for (fs::path above = fs::canonical(folder); above != above.root_path();)
    visited.insert(above = above.parent_path());
  for (std::deque<fs::path> pending{folder}; !pending.empty();) {
    const fs::path next = std::move(pending.front());
    pending.pop_front();
    if (!visited.insert(fs::canonical(next)).second) continue;
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(next), {})) {
      std::error_code broken;
      if (is_passed_over(path)) continue;
      if (fs::is_directory(path, broken)) {
        pending.insert(fs::is_symlink(path) ? pending.end() : pending.begin(), path);
      } else if (!fs::exists(path, broken)) {
        log_warning(in_quotes(path.string()) + " is a link to nothing, so any cases behind it are not run");
      } else if (fs::is_regular_file(path) && may_hold_cases(path)) {
        files.push_back(path);
      }
    }
  }
  return files;
}

std::vector<Target> search_folder(const std::string& folder) {
  std::vector<Target> found;
  for (const std::string& file : files_in(folder))
    found.push_back({TargetName(file), worker_for(TargetName(file)), folder, false});
  if (found.empty())
    throw std::runtime_error("the folder " + in_quotes(folder) +
                             " has no cases: no shader manifest, and no Python file that names a case");
  std::ranges::sort(found, {}, [](const Target& target) { return target.name.file; });
  return found;
}

std::vector<Target> resolve(const std::string& word) {
  const TargetName name(word);
  if (word == operators_target && !fs::is_directory(word)) return {{name, python_worker}};
  if (is_built_in(word)) {
    built_in_plugin(word);
  } else if (fs::is_directory(word)) {
    return search_folder(word);
  } else if (!fs::exists(name.file)) {
    throw std::runtime_error("the target " + in_quotes(word) + " does not exist; " + kinds);
  } else if (!name.is_python() && !is_manifest(word) && !is_plugin(name)) {
    throw std::runtime_error("cannot tell what " + in_quotes(word) + " is; " + kinds);
  }
  return {{name, worker_for(name)}};
}

}  // namespace

std::vector<Target> resolve_targets(const std::vector<std::string>& words) {
  if (words.empty()) return resolve(catalogue_target);
  std::vector<Target> targets;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (const std::string& word : words) {
    for (Target& target : resolve(word)) {
      const auto [entry, fresh] =
          positions.try_emplace({identity(target.name), target.name.function}, targets.size());
      if (fresh) {
        targets.push_back(std::move(target));
      } else if (target.folder.empty()) {
        targets[entry->second].named = true;
      } else {
        targets[entry->second].folder = target.folder;
      }
    }
  }
  return targets;
}

bool is_plugin(const TargetName& name) {
  const fs::path file = name.file;
  return !name.is_python() && !is_manifest(name.file) &&
         (file.extension() == ".so" || file.filename().string().find(".so.") != std::string::npos);
}

std::string identity(const TargetName& name) {
  return is_built_in(name.file) ? name.file : fs::weakly_canonical(name.file).string();
}

}  // namespace gradgate
