// Making users' text safe to show, and the small phrases that messages share.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace gradgate {

/// Valid UTF-8 that can neither steer a terminal nor break XML: stray bytes and control characters, other
/// than newline and tab, are spelled out as \xNN.
std::string printable(std::string_view text);
/// The same, with newline and tab spelled out too.
std::string printable_line(std::string_view text);
/// One printable line in single quotes, cut short if it is very long.
std::string in_quotes(std::string_view text);
/// One word of a POSIX shell's command line, whatever the text holds.
std::string shell_word(const std::string& text);

/// "a, b, c", or past `limit` words "a, b and 7 more".
std::string listed(std::span<const std::string> words, std::size_t limit = 40);
/// "1 case", "2 cases".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace gradgate
