#include "adapters/shader/manifest/expression.h"

#include <boost/test/unit_test.hpp>
#include <stdexcept>

namespace gradgate::shader {

BOOST_AUTO_TEST_SUITE(expressions)

BOOST_AUTO_TEST_CASE(follow_the_usual_precedence) {
  const Variables sizes{{"n", 10}, {"tile_2", 4}};
  BOOST_TEST(evaluate("n - 4 - 3", sizes) == 3);
  BOOST_TEST(evaluate(" 1+n * -2 ", sizes) == -19);
  BOOST_TEST(evaluate("(1 + n) % tile_2", sizes) == 3);
  BOOST_TEST(evaluate("n / tile_2 / .5", sizes) == 5);
  BOOST_TEST(evaluate("ceil(n / tile_2) * floor (n / tile_2)", sizes) == 6);
  BOOST_TEST(evaluate("max(1e-3, min(n, sqrt(tile_2)))", sizes) == 2);
}

BOOST_AUTO_TEST_CASE(do_integer_arithmetic) {
  BOOST_TEST(evaluate("7 // 2 + -7 // 2", {}) == -1);
  BOOST_TEST(evaluate("1 << 2 + 3 >> 1", {}) == 16);
  BOOST_TEST(evaluate("pow(2, ceil(log2(9)))", {}) == 16);
}

BOOST_AUTO_TEST_CASE(give_the_numbers_with_which_a_multiplication_divides) {
  for (const std::uint64_t divisor : {1U, 2U, 3U, 7U, 640U, 16777259U, 2147483647U, 4294967295U}) {
    const Variables d{{"d", divisor}};
    const auto multiplier = static_cast<std::uint64_t>(evaluate("fastdiv_multiplier(d)", d));
    const auto shift = static_cast<std::uint64_t>(evaluate("fastdiv_shift(d)", d));
    BOOST_TEST(multiplier == (((1ULL << shift) - divisor) << 32) / divisor + 1);
    for (const std::uint64_t n : {divisor - 1, divisor, std::uint64_t{4294967295}})
      BOOST_TEST((((n * multiplier >> 32) + n) >> shift == n / divisor));
  }
}

BOOST_AUTO_TEST_CASE(that_are_malformed_or_not_finite_are_refused) {
  for (const char* text : {"", "1 +", "(1", "1)", "2 3", "2n", "m", "exp(1)", "min(1)", "1 / 0", "1e999",
                           "max(1, sqrt(-1))", "min(1, 1 % 0)", "n ^ 2"}) {
    BOOST_TEST_INFO(text);
    BOOST_CHECK_THROW(evaluate(text, {{"n", 1}}), std::invalid_argument);
  }
  BOOST_CHECK_THROW(evaluate(std::string(1 << 20, '('), {}), std::invalid_argument);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::shader
