// The command's two streams: results go to stdout, and everything about the run itself to stderr.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gradgate {

/// Whether stdout is a terminal that takes colour, and NO_COLOR is not set.
bool use_colour();
/// Writes to stdout at once.
void print(std::string_view text);
/// Why stdout could not take some of what was printed; empty if it could, or its reader has gone.
std::string print_failure();
void log_note(const std::string& message);
void log_warning(const std::string& message);
void log_error(const std::string& message);

/// A bar on stderr, if that is a terminal; otherwise nothing.
class ProgressBar {
 public:
  explicit ProgressBar(std::size_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void advance(bool failed);
  /// Prints to stdout, above the bar.
  void print_above(std::string_view text);

 private:
  void show(const std::string& line);
  void draw();

  bool visible_;
  std::size_t total_;
  std::size_t done_ = 0;
  std::size_t failed_ = 0;
  std::size_t drawn_width_ = 0;
};

}  // namespace gradgate
