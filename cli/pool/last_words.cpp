#include "cli/pool/last_words.h"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <vector>

#include "harness/base/text.h"
#include "reports/gate/worsening.h"

namespace gradgate {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t most_lines = 20;
constexpr std::size_t most_bytes = 2000;
constexpr std::size_t most_frames = 6;

Lines lines_of(std::string_view text) {
  Lines lines;
  for (text = text.substr(0, text.find_last_not_of("\r\n") + 1); !text.empty();) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

bool has_any(std::string_view line, std::initializer_list<std::string_view> marks) {
  return std::ranges::any_of(marks, [&](auto mark) { return line.find(mark) != std::string_view::npos; });
}

/// As the sanitizers, the C and C++ runtimes, glog and Rust word it.
bool states_the_cause(std::string_view line) {
  return line.starts_with("SUMMARY: ") ||
         (has_any(line, {"Assertion", "assertion", "ASSERT"}) && has_any(line, {"failed", "FAILED"})) ||
         has_any(line, {"  what():", "terminate called", "terminating due to", "Check failed:", "panicked at",
                        ": runtime error: ", "free(): ", "malloc(): ", "double free or corruption",
                        "stack smashing detected"});
}

/// The innermost first, as Python's fault handler prints those of the thread that crashed.
std::string python_frames(std::span<const std::string_view> dump) {
  const auto current =
      std::ranges::find_if(dump, [](auto line) { return has_any(line, {"Current thread", "Stack (most"}); });
  std::string text;
  std::size_t shown = 0;
  for (auto line = current; line != dump.end() && !line->empty() && shown < most_frames; ++line) {
    if (!line->starts_with("  File \"")) continue;
    if (has_any(*line, {"/site-packages/", "/dist-packages/", "/lib/python", "/python/gradgate/", "\"<"}))
      continue;
    text += "\n" + printable_line(*line);
    ++shown;
  }
  return text;
}

}  // namespace

std::string last_words(std::string_view output) {
  Lines lines = lines_of(output);
  const auto dump =
      std::ranges::find_if(lines, [](auto line) { return has_any(line, {"Fatal Python error: "}); });
  const std::string frames = python_frames({dump, lines.end()});
  if (const auto cause = std::find_if(lines.rbegin(), lines.rend(), states_the_cause);
      cause != lines.rend()) {
    const std::string_view line = cause->substr(cause->find_first_not_of(' '));
    return std::string(summary_lead) + printable_line(line.substr(0, most_bytes)) + frames;
  }
  if (dump != lines.end()) {
    // What was printed without a newline shares the dump's first line.
    *dump = dump->substr(0, dump->find("Fatal Python error: "));
    lines.erase(dump + 1, lines.end());
  }
  std::string tail;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), most_lines))) {
    if (!line.empty()) tail.append(tail.empty() ? "" : "\n").append(line);
  }
  if (tail.size() > most_bytes) tail.erase(0, tail.size() - most_bytes);
  return (tail.empty() ? "" : std::string(last_output_lead) + "\n" + printable(tail)) + frames;
}

}  // namespace gradgate
