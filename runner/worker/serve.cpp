#include "runner/worker/serve.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <utility>

#include "harness/base/os/channel.h"
#include "harness/base/os/self.h"
#include "harness/base/text.h"
#include "harness/subject/listener.h"
#include "runner/runner.h"
#include "runner/worker/protocol.h"

namespace gradgate {
namespace {

class Server {
 public:
  explicit Server(const WorkerHost& host) : host_(host) {}

  Reply answer(const std::string& line) {
    try {
      return answer_in_isolation(request_from_line(line));
    } catch (const NeedsPython& error) {
      return {.error = error.what(), .needs_python = true};
    } catch (const DeviceLost& error) {
      return {.error = error.what(), .breakage = Breakage::device};
    } catch (const Breakdown& error) {
      return {.error = error.what(), .breakage = Breakage::memory};
    } catch (const std::exception& error) {
      return {.error = error.what()};
    }
  }

 private:
  struct Loaded {
    std::vector<Case> cases;
    std::map<std::string, std::size_t> positions;
  };

  bool enter(const std::string& target) { return !host_.enter || host_.enter(target); }

  Reply answer_in_isolation(const Request& request) {
    if (request.action == action::package_classes) return {.classes = host_.layer_classes(request.target)};
    const std::string& target = request.target;
    if (request.action == action::search && host_.shows_cases && !host_.shows_cases(target))
      return {.warnings = passed_over(target)};
    if (std::exchange(current_, target) != target && !enter(target)) return {.declined = true};
    if (!targets_.contains(target)) {
      // Loading may show what it imports, and the wrong module may be why it fails.
      try {
        load(target);
      } catch (const std::exception&) {
        if (enter(target)) throw;
        return {.declined = true};
      }
      if (!enter(target)) return {.declined = true};
    }
    return answer(request);
  }

  std::vector<std::string> passed_over(const std::string& target) const {
    return host_.passed_over ? host_.passed_over(target) : std::vector<std::string>();
  }

  Reply answer(const Request& request) {
    if (request.action == action::list || request.action == action::search) {
      Reply reply = list(load(request.target).cases);
      reply.warnings = passed_over(request.target);
      return reply;
    }
    const Case& checked = find(request);
    if (request.action == action::describe) {
      const auto& describe = checked.framework->describe;
      return {.engine = describe ? describe(request.engine) : EngineInfo{request.engine}};
    }
    if (request.action == action::called_for)
      return {.contracts = runner_.called_for(checked, request.engine, request.options)};
    if (request.action == action::try_once) return try_once(checked, request);
    if (request.action == action::case_classes) {
      return {.classes = checked.build({.engine = request.engine})->layer_classes()};
    }
    if (std::exchange(last_checked_, &checked) != &checked) release_free_memory();
    Result result = runner_.run(checked, request.engine, request.contract, request.options);
    return {.result = std::move(result), .breakage = runner_.breakage()};
  }

  static Reply try_once(const Case& checked, const Request& request) {
    const std::unique_ptr<Subject> subject = checked.build(
        {.engine = request.engine, .seed = request.options.seed, .parameters = request.options.parameters});
    std::vector<Values> upstream;
    for (const Output& output : subject->forward({.mode = subject->mode().value_or(Mode::train)}).outputs)
      upstream.emplace_back(output.values.size(), 1);
    if (!subject->declarations().forward_only) subject->backward(upstream, {});
    return {};
  }

  const Loaded& load(const std::string& target) {
    if (const auto found = targets_.find(target); found != targets_.end()) return found->second;
    Loaded loaded{host_.load(target)};
    for (std::size_t i = 0; i < loaded.cases.size(); ++i) {
      // A name must come back unchanged from JSON, a terminal and a shell.
      loaded.cases[i].name = printable_line(loaded.cases[i].name);
      loaded.positions[loaded.cases[i].name] = i;
    }
    return targets_[target] = std::move(loaded);
  }

  const Case& find(const Request& request) {
    const Loaded& loaded = load(request.target);
    const auto found = loaded.positions.find(request.case_name);
    if (found == loaded.positions.end()) {
      throw std::runtime_error(in_quotes(request.target) + " no longer has the case " +
                               in_quotes(request.case_name));
    }
    return loaded.cases[found->second];
  }

  static Reply list(const std::vector<Case>& cases) {
    Reply reply;
    std::map<const Framework*, std::size_t> positions;
    for (const Case& each : cases) {
      const Framework& framework = *each.framework;
      const auto [entry, fresh] = positions.try_emplace(&framework, positions.size());
      if (fresh)
        reply.frameworks.push_back({framework.versions, framework.engines, framework.extra_contracts,
                                    framework.default_engines, framework.registry});
      reply.cases.push_back({each.name, each.tags, entry->second, each.parameters, each.covers});
    }
    return reply;
  }

  const WorkerHost& host_;
  Runner runner_;
  std::map<std::string, Loaded> targets_;
  std::string current_;
  const Case* last_checked_ = nullptr;
};

}  // namespace

int serve(const WorkerHost& host) {
  const std::optional<int> claimed = claim_worker_socket();
  if (!claimed) {
    std::fputs("This is a worker, which the gradgate command starts. Run gradgate --help.\n", stderr);
    return 2;
  }
  const int socket = *claimed;
  // What a layer prints just before it crashes is the best clue to the crash.
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  const int self = own_process_id();
  Server server(host);
  const Listener<Result> listener([&](const Result& so_far) {
    if (own_process_id() == self) send_line(socket, to_line(Reply{.result = so_far, .interim = true}));
  });
  const Listener<Activity> follower([&](const Activity& activity) {
    if (own_process_id() == self) send_line(socket, to_line(Reply{.activity = activity}));
  });
  LineBuffer requests;
  while (requests.fill(socket)) {
    while (const auto line = requests.take()) {
      const Reply reply = server.answer(*line);
      if (own_process_id() != self) std::_Exit(0);  // A layer forked, and its child must not answer too.
      send_line(socket, to_line(reply));
    }
  }
  return 0;
}

}  // namespace gradgate
