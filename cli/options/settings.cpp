#include "cli/options/settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include <string_view>

#include "harness/base/text.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

[[noreturn]] void expected(const std::string& what) { throw std::invalid_argument("expected " + what); }

}  // namespace

std::uint64_t parse_whole_number(const std::string& text) {
  if (const auto number = parse<std::uint64_t>(text)) return *number;
  expected("a whole number of 0 or more");
}

double parse_number(const std::string& text) {
  if (const auto number = parse<double>(text)) return *number;
  expected("a number");
}

Shard parse_shard(const std::string& text) {
  if (const std::size_t slash = text.find('/'); slash != std::string::npos) {
    const auto index = parse<std::uint32_t>(text.substr(0, slash));
    const auto count = parse<std::uint32_t>(text.substr(slash + 1));
    if (index && count && *index >= 1 && *index <= *count) return {*index, *count};
  }
  expected("I/N with I from 1 to N, such as 2/3");
}

std::uint64_t parse_memory_size(const std::string& text) {
  const std::size_t unit_start = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit;
  for (const unsigned char letter : text.substr(unit_start)) {
    if (letter != ' ') unit += static_cast<char>(std::toupper(letter));
  }
  if (unit.empty()) unit = "M";
  const std::size_t power = std::string_view("BKMGT").find(unit.front());
  const bool known_unit = power != std::string_view::npos &&
                          (unit.size() == 1 || unit.substr(1) == "B" || unit.substr(1) == "IB");
  const double bytes =
      known_unit ? std::ldexp(parse<double>(text.substr(0, unit_start)).value_or(0), 10 * power) : 0;
  if (bytes < 0x1p20 || bytes > 0x1p44)
    expected("a size from 1M to 16T, such as 512M or 4G; a bare number counts MiB");
  return static_cast<std::uint64_t>(bytes);
}

std::uint64_t checked_count(std::uint64_t count) {
  if (count < 1 || count > 10000) expected("a number from 1 to 10000");
  return count;
}

double checked_resolution(double error) {
  if (!(error > 0 && error <= 1)) expected("a relative error above 0, up to 1, such as 1e-3");
  return error;
}

double checked_timeout(double seconds) {
  if (!std::isfinite(seconds) || seconds <= 0) expected("a number of seconds above 0");
  return seconds;
}

void require_contract(const std::string& name) {
  const std::vector<std::string> names = contract_names();
  if (std::ranges::find(names, name) != names.end()) return;
  throw std::invalid_argument("unknown contract " + in_quotes(name) + "; the contracts are " + listed(names));
}

}  // namespace gradgate
