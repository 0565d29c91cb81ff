#include "cli/terminal.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "harness/base/os/self.h"
#include "reports/findings.h"

namespace gradgate {
namespace {

int print_error = 0;

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_terminal(std::FILE* stream) { return is_a_terminal(stream) && variable("TERM") != "dumb"; }

bool takes_colour(std::FILE* stream) { return is_terminal(stream) && variable("NO_COLOR").empty(); }

void log(spdlog::level::level_enum level, const std::string& message) {
  const auto mode = takes_colour(stderr) ? spdlog::color_mode::always : spdlog::color_mode::never;
  spdlog::logger logger("gradgate", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>(mode));
  logger.set_pattern("%n: %^%l%$: %v");
  // A line of a user's text must not pass for one of gradgate's own, or for a command to the CI service.
  logger.log(level, hanging(message, 2));
}

}  // namespace

bool use_colour() { return takes_colour(stdout); }

void print(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE && errno != EBADF) print_error = errno;
}

std::string print_failure() { return print_error == 0 ? "" : std::generic_category().message(print_error); }

void log_note(const std::string& message) { log(spdlog::level::info, message); }

void log_warning(const std::string& message) { log(spdlog::level::warn, message); }

void log_error(const std::string& message) { log(spdlog::level::err, message); }

ProgressBar::ProgressBar(std::size_t total) : visible_(total > 0 && is_terminal(stderr)), total_(total) {
  draw();
}

ProgressBar::~ProgressBar() { show(""); }

void ProgressBar::advance(bool failed) {
  ++done_;
  if (failed) ++failed_;
  draw();
}

void ProgressBar::print_above(std::string_view text) {
  show("");
  print(text);
  draw();
}

void ProgressBar::show(const std::string& line) {
  if (!visible_) return;
  std::fprintf(stderr, "\r%-*s\r", static_cast<int>(drawn_width_), line.c_str());
  drawn_width_ = line.size();
}

void ProgressBar::draw() {
  if (!visible_) return;
  constexpr std::size_t width = 30;
  const std::size_t filled = width * done_ / total_;
  show("[" + std::string(filled, '=') + std::string(width - filled, ' ') + "] " + std::to_string(done_) +
       "/" + std::to_string(total_) + (failed_ > 0 ? ", " + std::to_string(failed_) + " failed" : ""));
}

}  // namespace gradgate
