// One place in the pool: a queue of jobs, and whichever process is working through it.
#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "cli/options/settings.h"
#include "harness/base/os/process.h"
#include "runner/worker/protocol.h"

namespace gradgate {

struct Job {
  std::size_t id = 0;  ///< The caller's own.
  Request request;
};

struct Completion {
  std::size_t id = 0;
  Reply reply;        ///< Has an error if the worker threw, or was lost.
  bool lost = false;  ///< The worker crashed, hung or outgrew its memory.
  double seconds = 0;
};

/// Whatever a job does to the process costs that job alone: the next gets a new process.
class WorkerSlot {
 public:
  explicit WorkerSlot(const WorkerSettings& settings) : settings_(&settings) {}

  const std::string& kind() const { return kind_; }
  Process* process() const { return process_.get(); }
  bool is_busy() const { return phase_ != Phase::idle; }
  bool is_free() const { return !is_busy() && queue_.empty(); }
  /// Jobs that have not been sent yet.
  std::size_t waiting() const { return queue_.size() - (phase_ == Phase::working ? 1 : 0); }

  /// For a free slot. A process of another kind is replaced.
  void assign(const std::string& kind, std::deque<Job> jobs);
  /// Gives up the later half of the waiting jobs.
  std::deque<Job> give_up_half();
  /// Sends the next request, unless one is under way.
  void proceed();
  /// Looks for a reply, a death or a broken limit. `crowded` says that another process may hold memory on the
  /// same device; a job that runs out of it then stays in the queue, and the slot is starved.
  std::optional<Completion> collect(bool crowded);
  bool is_starved() const { return starved_; }
  std::deque<Job> give_up_all() { return std::exchange(queue_, {}); }

 private:
  /// Loading the target and opening the engine is a request of its own, outside the job's time limit.
  enum class Phase { idle, preparing, working };
  using Preparation = std::pair<std::string, std::string>;

  void send(const Request& request, Phase phase, double limit);
  double elapsed() const;
  std::optional<Completion> accept(const std::string& line, bool crowded);
  std::optional<Completion> over_memory();
  std::optional<Completion> over_time();
  /// Leaves the job at the head of the queue, for a new process.
  std::optional<Completion> start_afresh();
  std::optional<Completion> lose(const std::string& cause, bool exhausted = false);
  /// At a point of a search, has a new worker go on from there. Returns false anywhere else.
  bool resume_after(const std::string& cause, bool exhausted);
  std::optional<Completion> finish(Reply reply, bool lost);
  void discard_process();

  const WorkerSettings* settings_;
  std::string kind_;
  std::unique_ptr<Process> process_;
  std::set<Preparation> prepared_;  ///< Targets and engines that the process has ready.
  Preparation preparing_;
  bool has_worked_ = false;
  bool starved_ = false;
  std::optional<Result> confirmed_;  ///< The failure that the present job has announced.
  Activity activity_;                ///< Where the worker last said that it was.
  std::deque<Job> queue_;
  Phase phase_ = Phase::idle;
  std::chrono::steady_clock::time_point sent_;
  double limit_ = 0;
};

}  // namespace gradgate
