// Seeded fuzzing: whatever the bytes, a reader gives a value that the rest can use, or a std::runtime_error.
#include <boost/test/unit_test.hpp>
#include <random>

#include "cli/options/config.h"
#include "cli/plan/coverage.h"
#include "harness/base/json/codec.h"
#include "reports/console.h"
#include "reports/gate/baseline.h"
#include "reports/gate/merge.h"
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "samples.h"

namespace gradgate {
namespace {

using Generator = std::mt19937;

std::string damage_bytes(std::string text, Generator& generator) {
  const std::size_t at = generator() % text.size();
  const std::size_t length = generator() % 20;
  switch (generator() % 4) {
    case 0:
      return text.substr(0, at);
    case 1:
      return text.erase(at, length);
    case 2:
      return text.insert(at, text.substr(generator() % text.size(), length));
    default:
      return text.replace(at, 1, 1, static_cast<char>(generator()));
  }
}

/// Leaves the syntax whole, so that it reaches what lies behind the parser.
std::string damage_value(const std::string& text, Generator& generator) {
  static const Json oddities = Json::parse(
      R"([null, true, 0, -1, 0.5, 1e308, 4294967295, 18446744073709551615, "", "NaN", "\u0000\u001b", [], [[]], {}])");
  Json json = Json::parse(text);
  Json* value = &json;
  do {
    value = &*std::next(value->begin(), generator() % value->size());
  } while (value->is_structured() && !value->empty() && generator() % 8 != 0);
  *value = oddities[generator() % oddities.size()];
  return json.dump();
}

void fuzz(const std::string& sample, const auto& damage, const auto& use) {
  Generator generator(1);
  std::size_t accepted = 0;
  constexpr std::size_t rounds = 1500;
  for (std::size_t round = 0; round < rounds; ++round) {
    try {
      use(damage(sample, generator));
      ++accepted;
    } catch (const std::runtime_error& error) {
      BOOST_REQUIRE_EQUAL(printable_line(error.what()), error.what());
    }
  }
  BOOST_TEST(accepted > 0U);
  BOOST_TEST(accepted < rounds);
}

void use_report(const std::string& text) {
  Report report = report_from_json(text);
  const Baseline baseline(report, "old.json");
  for (Result& result : report.results) baseline.review(result, report);
  BOOST_REQUIRE(baseline.compare(report).missing.empty());
  baseline.compare(testing::sample_report());
  const std::string console = format_results(report.results, {.explain = true}) + to_junit(report);
  BOOST_REQUIRE(printable(console) == console);
  BOOST_REQUIRE(to_json(report_from_json(to_json(report))) == to_json(report));
  to_html(report);
  merge_shards({{"shard.json", report}}, {});
}

constexpr const char* sample_config = R"({"targets": ["a.py", "catalogue"], "seed": 1, "seeds": 2, "jobs": 2,
  "timeout": 1.5, "memory_limit": "1.5GiB", "strict": true, "contracts": ["tape"], "python": "bin/python",
  "coverage": {"lists": ["classes.txt"], "required": true},
  "known_failures": [{"case": "a:*", "contract": "clone", "engines": ["cpu"], "reason": "why"}]})";

void use_config(const std::string& text) { BOOST_REQUIRE(parse_config(text, "folder").workers.timeout > 0); }

BOOST_AUTO_TEST_CASE(the_report_reader_survives_damage) {
  const std::string sample = to_json(testing::sample_report());
  fuzz(sample, damage_bytes, use_report);
  fuzz(sample, damage_value, use_report);
}

BOOST_AUTO_TEST_CASE(the_configuration_reader_survives_damage) {
  fuzz(sample_config, damage_bytes, use_config);
  fuzz(sample_config, damage_value, use_config);
}

BOOST_AUTO_TEST_CASE(the_class_list_reader_survives_damage) {
  fuzz("# ours\r\nours::Dense\n\n Conv<2> # why\n", damage_bytes, [](const std::string& text) {
    for (const std::string& name : parse_class_list(text))
      BOOST_REQUIRE(!name.empty() && is_named(name, name));
  });
}

BOOST_AUTO_TEST_CASE(memory_sizes_count_in_powers_of_two) {
  BOOST_TEST(parse_memory_size("512") == 512ULL << 20U);
  BOOST_TEST(parse_memory_size("1.5GiB") == 1536ULL << 20U);
  BOOST_TEST(parse_memory_size("4 gb") == 4ULL << 30U);
  BOOST_CHECK_THROW(parse_memory_size("2000000000"), std::invalid_argument);
}

}  // namespace
}  // namespace gradgate
