#include "cli/plan/target.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "cli/os/files.h"
#include "json/codec.h"
#include "worker/installation.h"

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

bool is_plugin(const fs::path& file) {
  return file.extension() == ".so" || file.filename().string().find(".so.") != std::string::npos;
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

/// Whether `case` or `case_NAME` appears as code would define or import it, rather than as a word in prose.
bool names_a_case(std::string_view source) {
  constexpr std::string_view word = "case";
  for (std::size_t at = source.find(word); at != std::string_view::npos; at = source.find(word, at + 1)) {
    const std::string_view before = source.substr(0, at);
    const std::string_view after = source.substr(at + word.size());
    if (at > 0 && (std::isalnum(static_cast<unsigned char>(before.back())) != 0 || before.back() == '_'))
      continue;
    const bool defined =
        after.starts_with('_') || after.starts_with('(') || after.starts_with('=') || after.starts_with(" =");
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    if (defined || line.find(" import ") != std::string_view::npos) return true;
  }
  return false;
}

/// Loading a Python file runs it, and a train.py or setup.py beside the cases must not be run.
bool may_hold_cases(const std::string& path) {
  return is_manifest(path) ||
         (path.ends_with(".py") && parse_file("file", path, max_source_bytes, names_a_case));
}

std::vector<Target> search_folder(const std::string& folder) {
  std::vector<Target> found;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const TargetName name(entry->path());
    if (is_passed_over(entry->path())) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && may_hold_cases(entry->path())) {
      found.push_back({name, worker_for(name), folder});
    }
  }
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
