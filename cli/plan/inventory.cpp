#include "cli/plan/inventory.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <stdexcept>

#include "cli/pool/launch.h"
#include "cli/terminal.h"
#include "harness/base/text.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

/// Changes the target's worker if only Python can load it.
Reply list(Target& target, Pool& pool) {
  const std::string word = target.name.word();
  const Completion completion = pool.ask(target.worker, {target.named ? action::list : action::search, word});
  if (completion.reply.needs_python && target.worker != python_worker) {
    target.worker = python_worker;
    return list(target, pool);
  }
  for (const std::string& warning : completion.reply.warnings) log_warning(warning);
  if (!completion.reply.error) return completion.reply;
  std::string message = *completion.reply.error;
  if (completion.lost || message.find(target.name.file) == std::string::npos) {
    message = "cannot load " + in_quotes(word) + ": " + message;
  }
  if (completion.lost && target.worker == python_worker &&
      message.find("No module named") != std::string::npos) {
    message += "\nInstall gradgate for " + in_quotes(python_program(pool.settings())) +
               ", or name another interpreter with --python.";
  }
  throw std::runtime_error(message);
}

std::shared_ptr<const Framework> stand_in_for(const ListedFramework& listed, const Target& target,
                                              const std::string& case_name, Pool& pool) {
  const auto described = std::make_shared<std::map<std::string, EngineInfo>>();
  const auto describe = [=, &pool](const std::string& engine) {
    if (!described->contains(engine)) {
      const Reply reply =
          pool.ask(target.worker, {action::describe, target.name.word(), case_name, engine}).reply;
      (*described)[engine] = reply.error ? EngineInfo{engine, *reply.error} : reply.engine.value();
    }
    return described->at(engine);
  };
  return std::make_shared<Framework>(Framework{.versions = listed.versions,
                                               .engines = listed.engines,
                                               .describe = describe,
                                               .extra_contracts = listed.extra_contracts,
                                               .default_engines = listed.default_engines,
                                               .registry = listed.registry});
}

std::vector<RemoteCase> cases_of(Target target, Pool& pool) {
  const Reply reply = list(target, pool);
  std::map<std::size_t, std::shared_ptr<const Framework>> frameworks;
  std::vector<RemoteCase> cases;
  for (const ListedCase& listed : reply.cases) {
    if (listed.name.empty())
      throw std::runtime_error(in_quotes(target.name.file) + " has a case without a name");
    auto& framework = frameworks[listed.framework];
    if (!framework)
      framework = stand_in_for(reply.frameworks.at(listed.framework), target, listed.name, pool);
    cases.push_back({{.name = listed.name,
                      .tags = listed.tags,
                      .framework = framework,
                      .parameters = listed.parameters,
                      .covers = listed.covers},
                     target});
  }
  return cases;
}

[[noreturn]] void refuse_empty(const std::string& word, bool python) {
  throw std::runtime_error(in_quotes(word) + " has no cases; " +
                           (python
                                ? "a case is a function named case or case_NAME that returns (layer, inputs)"
                                : "a plugin registers them with GRADGATE_CASE, or through the C interface"));
}

/// The same case may be reached twice, as with `file.py file.py:case`. An engine may have a plugin for each
/// of its backends.
void join_namesake(RemoteCase& first, const RemoteCase& second) {
  const TargetName& one = first.target.name;
  const TargetName& other = second.target.name;
  const bool one_file = identity(one) == identity(other);
  if (one_file && one.function != other.function) return;
  const auto is_taken = [&](const std::string& engine) { return contains(first.engines(), engine); };
  if (is_plugin(one) && is_plugin(other) && std::ranges::none_of(second.engines(), is_taken))
    return first.namesakes.push_back(second);
  throw std::runtime_error("duplicate case name " + in_quotes(first.name()) + ": " +
                           (one_file
                                ? "it is used twice in " + in_quotes(one.file)
                                : "it is in both " + in_quotes(one.file) + " and " + in_quotes(other.file)));
}

}  // namespace

std::vector<std::string> RemoteCase::engines() const {
  std::vector<std::string> all = stand_in.framework->engines;
  for (const RemoteCase& namesake : namesakes) std::ranges::copy(namesake.engines(), std::back_inserter(all));
  return all;
}

const RemoteCase& RemoteCase::on(const std::string& engine) const {
  const auto found = std::ranges::find_if(
      namesakes, [&](const RemoteCase& namesake) { return contains(namesake.engines(), engine); });
  return found == namesakes.end() ? *this : *found;
}

std::vector<RemoteCase> list_cases(const std::vector<Target>& targets, Pool& pool) {
  std::map<std::string, RemoteCase> by_name;
  std::map<std::string, std::size_t> cases_in_folder;
  for (const Target& target : targets) {
    const std::vector<RemoteCase> found = cases_of(target, pool);
    // A folder may hold helper modules beside its cases.
    if (!target.folder.empty()) cases_in_folder[target.folder] += found.size();
    if (target.named && found.empty()) refuse_empty(target.name.word(), target.name.is_python());
    for (const RemoteCase& each : found) {
      const auto [entry, fresh] = by_name.try_emplace(each.name(), each);
      if (!fresh) join_namesake(entry->second, each);
    }
  }
  for (const auto& [folder, count] : cases_in_folder) {
    if (count == 0) refuse_empty(folder, /*python=*/true);
  }
  std::vector<RemoteCase> cases;
  cases.reserve(by_name.size());
  for (auto& entry : by_name) cases.push_back(std::move(entry.second));
  return cases;
}

std::map<std::string, std::string> versions_of(const std::vector<RemoteCase>& cases) {
  std::map<std::string, std::string> versions{{"gradgate", GRADGATE_VERSION}};
  for (const RemoteCase& each : cases) {
    versions.insert(each.stand_in.framework->versions.begin(), each.stand_in.framework->versions.end());
  }
  return versions;
}

}  // namespace gradgate
