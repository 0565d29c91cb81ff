#include "harness/base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "harness/base/phrase.h"

namespace gradgate {
namespace {

bool is_shown(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool no_character = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return !control && !reorders_text && !no_character && code <= 0x10ffff;
}

/// The length in bytes of the first character, or 0 if it is not one to show.
std::size_t shown_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return is_shown(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if (std::countl_one(byte) != 1) return 0;
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> smallest_of_length{0, 0, 0x80, 0x800, 0x10000};
  return code >= smallest_of_length.at(length) && is_shown(code) ? length : 0;
}

std::string spell_out(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = kept.find(text.front()) != std::string_view::npos ? 1 : shown_length(text);
    if (length > 0) {
      shown += text.substr(0, length);
    } else {
      shown += phrase("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

bool needs_no_quotes(unsigned char letter) {
  return std::isalnum(letter) != 0 || std::string_view("_-./:,+@%").find(letter) != std::string_view::npos;
}

}  // namespace

std::string printable(std::string_view text) { return spell_out(text, "\n\t"); }

std::string printable_line(std::string_view text) { return spell_out(text, ""); }

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 400;
  return "'" + printable_line(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

std::string shell_word(const std::string& text) {
  if (!text.empty() && std::ranges::all_of(text, needs_no_quotes)) return text;
  const bool plain = printable_line(text) == text;
  std::string word = plain ? "'" : "$'";
  for (const unsigned char letter : text) {
    if (plain) {
      word += letter == '\'' ? "'\\''" : std::string(1, letter);
    } else {
      word += needs_no_quotes(letter) ? std::string(1, letter) : phrase("\\{:03o}", letter);
    }
  }
  return word + "'";
}

std::string listed(std::span<const std::string> words, std::size_t limit) {
  std::string text;
  for (std::size_t i = 0; i < std::min(limit, words.size()); ++i) {
    text += (i > 0 ? ", " : "") + printable_line(words[i]);
  }
  if (words.size() > limit) text += phrase(" and {} more", words.size() - limit);
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return phrase("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace gradgate
