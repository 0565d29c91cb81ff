#include "adapters/shader/manifest/expression.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <stdexcept>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// Also bounds the depth of recursion.
constexpr std::size_t max_length = 256;

bool is_digit(unsigned char letter) { return std::isdigit(letter) != 0; }
bool is_name_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// Exact where `floor(a / b)` would round the quotient up to a whole number first.
double floor_divide(double a, double b) {
  const double rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

class Parser {
 public:
  Parser(std::string_view text, const Variables& variables)
      : text_(text), rest_(text), variables_(variables) {}

  double parse() {
    const double value = shift();
    if (!rest_.empty()) fail(phrase("unexpected \"{}\"", rest_));
    return value;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw std::invalid_argument(phrase("in \"{}\": {}", text_, cause));
  }

  /// Checked where it arises, because min and max would hide it.
  double finite(double value) const {
    if (!std::isfinite(value)) fail("the result is not a finite number");
    return value;
  }

  bool accept(char symbol) { return accept({&symbol, 1}); }

  bool accept(std::string_view symbol) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  double sum_then(char end) {
    const double value = shift();
    if (!accept(end)) fail(phrase("\"{}\" is missing", end));
    return value;
  }

  double shift() {
    double value = sum();
    while (true) {
      if (accept("<<")) {
        value *= std::exp2(sum());
      } else if (accept(">>")) {
        value = std::floor(value / std::exp2(sum()));
      } else {
        return finite(value);
      }
    }
  }

  double sum() {
    double value = product();
    while (true) {
      if (accept('+')) {
        value += product();
      } else if (accept('-')) {
        value -= product();
      } else {
        return finite(value);
      }
    }
  }

  double product() {
    double value = factor();
    while (true) {
      if (accept('*')) {
        value *= factor();
      } else if (accept("//")) {
        value = floor_divide(value, factor());
      } else if (accept('/')) {
        value /= factor();
      } else if (accept('%')) {
        value = std::fmod(value, factor());
      } else {
        return value;
      }
    }
  }

  double factor() {
    if (accept('-')) return -factor();
    if (accept('(')) return sum_then(')');
    if (rest_.empty()) fail("a number or a name is missing at the end");
    if (is_digit(rest_.front()) || rest_.front() == '.') return number();
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, is_name_letter));
    if (name.empty()) fail(phrase("unexpected \"{}\"", rest_));
    rest_.remove_prefix(name.size());
    return accept('(') ? function(name) : variable(name);
  }

  double number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail(phrase("\"{}\" does not start with a number in range", rest_));
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  double variable(std::string_view name) const {
    const auto found = variables_.find(name);
    if (found != variables_.end()) return found->second;
    fail(phrase(R"(unknown name "{}"; "sizes" and "constants" define: {})", name,
                listing(std::views::keys(variables_))));
  }

  double function(std::string_view name) {
    if (name == "ceil") return std::ceil(sum_then(')'));
    if (name == "floor") return std::floor(sum_then(')'));
    if (name == "sqrt") return finite(std::sqrt(sum_then(')')));
    if (name == "log2") return finite(std::log2(sum_then(')')));
    if (name == "fastdiv_shift" || name == "fastdiv_multiplier") {
      const double divisor = sum_then(')');
      if (divisor < 1 || divisor >= 0x1p32 || divisor != std::floor(divisor))
        fail("a divisor is a whole number from 1 to 2^32 - 1");
      const double bits = std::bit_width(static_cast<std::uint32_t>(divisor - 1));
      return name == "fastdiv_shift" ? bits : floor_divide(0x1p32 * (std::exp2(bits) - divisor), divisor) + 1;
    }
    if (name != "min" && name != "max" && name != "pow") {
      fail(
          phrase("unknown function \"{}\"; there are: ceil, floor, sqrt, log2, pow, min, max, "
                 "fastdiv_multiplier, fastdiv_shift",
                 name));
    }
    const double first = sum_then(',');
    const double second = sum_then(')');
    if (name == "pow") return finite(std::pow(first, second));
    return name == "min" ? std::min(first, second) : std::max(first, second);
  }

  std::string_view text_;
  std::string_view rest_;
  const Variables& variables_;
};

}  // namespace

double evaluate(std::string_view expression, const Variables& variables) {
  if (expression.size() > max_length) {
    throw std::invalid_argument(phrase("an expression may have {} characters at most", max_length));
  }
  return Parser(expression, variables).parse();
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_name_letter);
}

}  // namespace gradgate::shader
