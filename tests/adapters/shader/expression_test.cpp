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
