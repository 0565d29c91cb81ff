#include "cli/pool/pool.h"

#include <algorithm>
#include <chrono>

#include "cli/pool/launch.h"
#include "cli/pool/parts.h"
#include "harness/base/os/interrupt.h"

namespace gradgate {
namespace {

/// How often limits are checked while no worker speaks.
constexpr std::chrono::milliseconds tick{10};
/// Time for an idle worker's exit handlers, which remove temporary files and write profiles.
constexpr std::chrono::seconds time_to_exit{3};

}  // namespace

Pool::Pool(WorkerSettings settings) : settings_(std::move(settings)), most_slots_(job_count(settings_)) {
  if (cuts_into_parts(settings_)) follow_cutting(settings_, scratch() / "cutting");
}

Pool::~Pool() {
  for (WorkerSlot& slot : slots_) {
    if (!slot.is_free()) slot = WorkerSlot(settings_);
    if (slot.process() != nullptr) slot.process()->dismiss();
  }
  const auto is_running = [](const WorkerSlot& slot) {
    return slot.process() != nullptr && !slot.process()->ending();
  };
  const auto deadline = std::chrono::steady_clock::now() + time_to_exit;
  while (std::ranges::any_of(slots_, is_running) && std::chrono::steady_clock::now() < deadline)
    wait_for_workers();
}

void Pool::run(std::vector<Batch> batches, const std::function<void(Completion)>& done) {
  Backlog backlog;
  std::size_t unfinished = 0;
  for (Batch& batch : batches) {
    unfinished += batch.jobs.size();
    backlog[batch.worker].push_back(std::move(batch.jobs));
  }
  while (slots_.size() < std::min(most_slots_, batches.size())) slots_.emplace_back(settings_);

  std::vector<Completion> completions;
  while (unfinished > 0) {
    hand_out(backlog);
    // Workers have their next jobs before any time goes into the last ones' completions.
    for (WorkerSlot& slot : slots_) slot.proceed();
    for (Completion& completion : std::exchange(completions, {})) {
      done(std::move(completion));
      --unfinished;
    }
    if (unfinished == 0) break;
    wait_for_workers();
    throw_if_interrupted();
    for (std::size_t i = slots_.size(); i-- > 0;) {
      if (auto completion = slots_[i].collect(slots_.size() > 1))
        completions.push_back(std::move(*completion));
      retire_if_starved(i, backlog);
    }
  }
}

Completion Pool::ask(const std::string& worker, const Request& request) {
  const bool guarded = request.action == action::package_classes;
  if (guarded) settings_.variables["GRADGATE_SCRATCH"] = scratch();
  Completion answer;
  do {
    run({{guarded ? guarded_worker : worker, {{0, request}}}},
        [&](Completion completion) { answer = std::move(completion); });
  } while (answer.lost && keep_fatal_case_whole(settings_));
  return answer;
}

const std::filesystem::path& Pool::scratch() { return (scratch_ ? *scratch_ : scratch_.emplace()).path(); }

void Pool::hand_out(Backlog& backlog) {
  const auto take = [&](WorkerSlot& slot, Backlog::iterator entry) {
    slot.assign(entry->first, std::move(entry->second.front()));
    entry->second.pop_front();
    if (entry->second.empty()) backlog.erase(entry);
  };
  // Work goes first to a process that is already of its kind.
  for (WorkerSlot& slot : slots_) {
    if (slot.is_free() && backlog.contains(slot.kind())) take(slot, backlog.find(slot.kind()));
  }
  for (WorkerSlot& slot : slots_) {
    if (!slot.is_free()) continue;
    if (backlog.empty()) {
      share_out(slot);
    } else {
      take(slot, backlog.begin());
    }
  }
}

/// Splits a batch, but only for a process that exists already:
/// a huge model should not be loaded once for every core.
void Pool::share_out(WorkerSlot& idle) {
  if (idle.process() == nullptr) return;
  const auto spare = [&](const WorkerSlot& slot) {
    return slot.kind() == idle.kind() && slot.is_busy() ? slot.waiting() : 0;
  };
  WorkerSlot& busiest = *std::ranges::max_element(slots_, {}, spare);
  if (spare(busiest) > 0) idle.assign(idle.kind(), busiest.give_up_half());
}

/// How many workers fit on a device depends on the models, so the pool shrinks until they do.
void Pool::retire_if_starved(std::size_t index, Backlog& backlog) {
  WorkerSlot& slot = slots_[index];
  if (!slot.is_starved()) return;
  backlog[slot.kind()].push_front(slot.give_up_all());
  slots_.erase(slots_.begin() + static_cast<std::ptrdiff_t>(index));
  most_slots_ = slots_.size();
}

void Pool::wait_for_workers() {
  std::vector<Process*> processes;
  for (const WorkerSlot& slot : slots_) {
    if (slot.process() != nullptr) processes.push_back(slot.process());
  }
  Process::listen(processes, tick);
}

}  // namespace gradgate
