// Makes Boost.Test tests of the cases of this program. Link gradgate::check and Boost::unit_test_framework.
#pragma once

#include <gradgate/check.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gradgate {
namespace detail {

/// Without the characters that Boost's filters, or CMake's lists, give a meaning to.
inline std::string boost_name(std::string name) {
  const auto reserved = [](unsigned char each) {
    return each <= ' ' ||
           std::string_view(":*@+!,;[]\\").find(static_cast<char>(each)) != std::string_view::npos;
  };
  std::ranges::replace_if(name, reserved, '_');
  return name;
}

inline boost::unit_test::test_suite& boost_suite(const std::string& path) {
  namespace unit_test = boost::unit_test;
  unit_test::test_suite* suite = &unit_test::framework::master_test_suite();
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '/');) {
    if (part.empty()) part = "_";
    if (suite->get(part) == unit_test::INV_TEST_UNIT_ID) suite->add(BOOST_TEST_SUITE(part));
    suite = &unit_test::framework::get<unit_test::test_suite>(suite->get(part));
  }
  return *suite;
}

inline void run_boost_test(const CheckOptions& one) {
  const auto results = check(one);
  const Result& result = results.front();
  const bool skipped = result.status == Status::skipped;
  // Boost cannot skip a test that has begun. gradgate_add_tests tells CTest to look for this line.
  if (skipped) std::cout << "gradgate skipped this test: " << result.reason << '\n';
  BOOST_CHECK_MESSAGE(skipped || result.status == Status::known_failure || ok(results),
                      '\n' << to_string(results));
}

}  // namespace detail

/// Adds the test CASE/ENGINE/CONTRACT for each result of check(options). A failure, an error and an
/// inconclusive result each fail their test. Call this in the initialisation function of unit_test_main.
inline void add_boost_tests(const CheckOptions& options = {}) {
  std::map<std::string, std::string> case_of_suite;
  for (const CheckOptions& one : split(options)) {
    const std::string& name = one.cases.front();
    const auto& [suite, owner] = *case_of_suite.try_emplace(detail::boost_name(name), name).first;
    if (owner != name) {
      std::ostringstream message;
      message << "the cases '" << owner << "' and '" << name << "' are both '" << suite
              << "' to Boost.Test; rename one";
      throw std::invalid_argument(message.str());
    }
    detail::boost_suite(suite + '/' + one.engines.front())
        .add(BOOST_TEST_CASE_NAME([one] { detail::run_boost_test(one); }, one.contracts.front()));
  }
}

}  // namespace gradgate
