#include "cli/plan/replay.h"

#include <vector>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "reports/selection.h"

namespace gradgate {

std::string replay_line(const Result& result, const TargetName& target, const Settings& settings) {
  TargetName narrowed = target;
  // A backslash spells out a character that the function's real name holds.
  if (target.is_python() && target.function.empty() && result.case_name.find('\\') == std::string::npos) {
    const TargetName one_function(target.file + ":" +
                                  result.case_name.substr(result.case_name.rfind(':') + 1));
    if (one_function.case_name() == result.case_name) narrowed = one_function;
  }
  std::vector<std::string> words{"gradgate", "check",
                                 (narrowed.file.starts_with('-') ? "./" : "") + narrowed.word()};
  if (narrowed.case_name() != result.case_name || settings.configuration_selects) {
    words.insert(words.end(), {"--filter", exact_filter(result.case_name)});
  }
  words.insert(words.end(), {"--engine", result.engine, "--contract", result.contract, "--seed",
                             std::to_string(result.seed)});
  for (const auto& [name, value] : result.parameters)
    words.insert(words.end(), {"--set", phrase("{}={}", name, value)});
  words.insert(words.end(), settings.replay_flags.begin(), settings.replay_flags.end());

  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace gradgate
