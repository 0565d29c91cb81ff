#include "cli/pool/worker_slot.h"

#include <algorithm>

#include "cli/pool/last_words.h"
#include "cli/pool/launch.h"
#include "harness/base/os/allowance.h"
#include "harness/base/phrase.h"
#include "harness/subject/case.h"
#include "harness/subject/kinds.h"

namespace gradgate {
namespace {

/// A short --timeout must not cut off an import.
constexpr double least_start_up_limit = 300;

/// A search gives up shrinking a crash well before this.
constexpr std::size_t most_resumptions = 24;

bool builds_a_layer(const Request& request) {
  return request.action == action::run || request.action == action::called_for ||
         request.action == action::case_classes;
}

bool lacks_device_memory(const Reply& reply) {
  return reply.breakage == Breakage::memory && reply.result && reply.result->engine != host_engine;
}

std::string explain_ending(const std::string& ending, const std::string& engine) {
  if (const auto memory = own_allowance().memory; memory && ending.find("SIGKILL") != std::string::npos)
    return phrase("{}\nits control group allows {} MiB for all the workers", ending, *memory >> 20U);
  if (engine.empty() || engine == host_engine || ending.find("SIGSEGV") == std::string::npos) return ending;
  return ending +
         ", as happens if a layer takes data_ptr() or an accessor of a tensor that is not on the host";
}

}  // namespace

void WorkerSlot::assign(const std::string& kind, std::deque<Job> jobs) {
  if (kind != kind_) discard_process();
  kind_ = kind;
  queue_ = std::move(jobs);
}

std::deque<Job> WorkerSlot::give_up_half() {
  const auto first = queue_.end() - (waiting() + 1) / 2;
  std::deque<Job> given(first, queue_.end());
  queue_.erase(first, queue_.end());
  return given;
}

void WorkerSlot::proceed() {
  if (phase_ != Phase::idle || queue_.empty()) return;
  if (!process_) process_ = launch_worker(kind_, *settings_);
  const Request& request = queue_.front().request;
  const double start_up_limit = std::max(least_start_up_limit, settings_->timeout);
  if (!builds_a_layer(request)) {
    send(request, Phase::working, start_up_limit);
  } else if (prepared_.contains({request.target, request.engine})) {
    send(request, Phase::working, settings_->timeout);
  } else {
    preparing_ = {request.target, request.engine};
    send({action::describe, request.target, request.case_name, request.engine}, Phase::preparing,
         start_up_limit);
  }
}

std::optional<Completion> WorkerSlot::collect(bool crowded) {
  if (!process_) return std::nullopt;
  if (phase_ == Phase::idle) {
    if (process_->ending()) discard_process();
    return std::nullopt;
  }
  if (settings_->memory_limit && process_->peak_bytes() > *settings_->memory_limit) return over_memory();
  while (const auto line = process_->take_reply()) {
    auto completion = accept(*line, crowded);
    if (phase_ == Phase::idle) return completion;
  }
  if (const auto ending = process_->ending()) {
    return lose("the worker " + explain_ending(*ending, queue_.empty() ? "" : queue_.front().request.engine));
  }
  return elapsed() > limit_ ? over_time() : std::nullopt;
}

void WorkerSlot::send(const Request& request, Phase phase, double limit) {
  process_->send(to_line(request));
  phase_ = phase;
  limit_ = limit;
  confirmed_.reset();
  activity_ = {};
  sent_ = std::chrono::steady_clock::now();
}

double WorkerSlot::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - sent_).count();
}

std::optional<Completion> WorkerSlot::accept(const std::string& line, bool crowded) {
  Reply reply;
  try {
    reply = reply_from_line(line);
  } catch (const std::exception& error) {
    return lose(std::string("the worker's reply cannot be read: ") + error.what());
  }
  if (reply.activity) {
    activity_ = std::move(*reply.activity);
    return std::nullopt;
  }
  if (reply.interim) {
    confirmed_ = std::move(reply.result);
    return std::nullopt;
  }
  if (reply.declined) {
    return has_worked_ || !prepared_.empty() ? start_afresh() : lose("a new worker declined the target");
  }
  if (phase_ == Phase::preparing && !reply.error) {
    prepared_.insert(preparing_);
    phase_ = Phase::idle;
    return std::nullopt;
  }
  starved_ = crowded && lacks_device_memory(reply);
  if (starved_) return start_afresh();
  if (reply.breakage == Breakage::device && reply.result) {
    // The reason starts with the point, which a lost point keeps apart.
    const std::string& reason = reply.result->reason;
    const std::size_t lead = activity_.text.empty() ? 0 : std::min(activity_.text.size() + 2, reason.size());
    if (resume_after(reason.substr(lead), /*exhausted=*/false)) return start_afresh();
  }
  has_worked_ = true;
  if (reply.breakage != Breakage::none) discard_process();
  return finish(std::move(reply), /*lost=*/false);
}

std::optional<Completion> WorkerSlot::over_memory() {
  if (!has_worked_) {
    return lose(phrase("the worker passed the memory limit of {} MiB (--memory-limit), and was killed",
                       *settings_->memory_limit >> 20U),
                /*exhausted=*/true);
  }
  // The memory may be what earlier jobs left behind, so only a new process can be blamed for it.
  return start_afresh();
}

std::optional<Completion> WorkerSlot::over_time() {
  const std::string cause = phrase("timed out after {:g} s (--timeout), and the worker was killed", limit_);
  if (!confirmed_) return lose(cause, /*exhausted=*/true);
  confirmed_->seconds = elapsed();
  confirmed_->findings.insert(
      confirmed_->findings.begin(),
      {.kind = kinds::unfinished,
       .message = cause + "; these failures had been confirmed, and there may be more"});
  auto completion = finish({.result = std::move(confirmed_)}, /*lost=*/true);
  discard_process();
  return completion;
}

std::optional<Completion> WorkerSlot::start_afresh() {
  discard_process();
  phase_ = Phase::idle;
  return std::nullopt;
}

bool WorkerSlot::resume_after(const std::string& cause, bool exhausted) {
  if (activity_.point.empty() && !activity_.guessed) return false;
  std::vector<LostPoint>& lost = queue_.front().request.options.lost;
  if (lost.size() >= most_resumptions) return false;
  lost.push_back({activity_, cause, exhausted});
  return true;
}

std::optional<Completion> WorkerSlot::lose(const std::string& cause, bool exhausted) {
  std::string reason = cause + last_words(process_->output_tail());
  if (resume_after(reason, exhausted)) return start_afresh();
  if (phase_ == Phase::preparing) reason = "while starting up, " + reason;
  if (!activity_.text.empty()) reason = activity_.text + ", " + reason;
  auto completion = finish({.error = reason}, /*lost=*/true);
  discard_process();
  return completion;
}

std::optional<Completion> WorkerSlot::finish(Reply reply, bool lost) {
  const double seconds = phase_ == Phase::working ? elapsed() : 0;
  phase_ = Phase::idle;
  if (queue_.empty()) return std::nullopt;  // Another slot took the jobs that this one was preparing for.
  const std::size_t id = queue_.front().id;
  queue_.pop_front();
  return Completion{id, std::move(reply), lost, seconds};
}

void WorkerSlot::discard_process() {
  process_.reset();
  prepared_.clear();
  has_worked_ = false;
}

}  // namespace gradgate
