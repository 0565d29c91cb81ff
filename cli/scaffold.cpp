// For a package, the command only relays questions to a guarded worker, so that a crash costs one answer.
// python/gradgate/_library/prober.py says what they mean.

#include "cli/scaffold.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <stdexcept>

#include "cli/conclusion.h"
#include "cli/pool/launch.h"
#include "cli/pool/pool.h"
#include "cli/terminal.h"
#include "harness/base/json/codec.h"
#include "harness/base/os/interrupt.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

bool is_shader(const std::filesystem::path& source) {
  // Any other name with a dot may be a package's.
  const bool named_like_one =
      source.has_parent_path() || source.extension() == ".comp" || source.extension() == ".spv";
  return source.extension() != ".py" && !std::filesystem::is_directory(source) &&
         (named_like_one || std::filesystem::is_regular_file(source));
}

void limit_time(WorkerSettings& settings) {
  const char* const given = std::getenv("GRADGATE_SCAFFOLD_TIMEOUT");
  if (given == nullptr || *given == '\0') return;
  try {
    // The worker keeps this limit itself, so the pool's must not come first.
    settings.timeout += 2 * checked_timeout(parse_number(given));
  } catch (const std::invalid_argument&) {
    throw std::runtime_error(
        phrase("GRADGATE_SCAFFOLD_TIMEOUT is {}; expected a number of seconds above 0, such as 120",
               in_quotes(given)));
  }
  settings.variables["GRADGATE_GUARD_SECONDS"] = given;
}

Completion ask(Pool& pool, const Json& question) {
  return pool.ask(guarded_worker, {action::package_classes, dump_json(question)});
}

/// The answer to a question that the scaffold cannot do without.
std::vector<std::string> demand(Pool& pool, const Json& question) {
  const Reply reply = ask(pool, question).reply;
  if (reply.error) throw std::runtime_error(*reply.error);
  return reply.classes;
}

}  // namespace

int run_scaffold(const std::vector<std::string>& sources, WorkerSettings settings) {
  if (is_shader(sources.front())) become_shader_scaffold(sources, settings);
  limit_time(settings);
  // Classes are tried in one order, so that the file is the same on any machine.
  settings.jobs = 1;
  defer_interrupts();
  Pool pool(std::move(settings));

  const std::vector<std::string> first = demand(pool, Json::array({"start", sources}));
  std::deque<std::string> pending(first.begin(), first.end());
  Json answers = Json::array();
  for (; !pending.empty(); pending.pop_front()) {
    const Json question = Json::parse(pending.front());
    const Completion done = ask(pool, question);
    if (done.reply.error) {
      answers.push_back({{"question", question}, {"error", *done.reply.error}, {"seconds", done.seconds}});
      continue;
    }
    // An answer is followed by the questions that it raises.
    answers.push_back({{"question", question}, {"answer", done.reply.classes.at(0)}});
    pending.insert(pending.end(), done.reply.classes.begin() + 1, done.reply.classes.end());
  }
  const std::vector<std::string> file = demand(pool, Json::array({"file", sources, answers}));
  print(file.at(0));
  log_note(file.at(1));
  return exit_verified;
}

}  // namespace gradgate
