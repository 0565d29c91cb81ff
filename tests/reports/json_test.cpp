#include "reports/json.h"

#include <boost/test/unit_test.hpp>
#include <cmath>

#include "harness/base/text.h"
#include "samples.h"

namespace gradgate {
namespace {

BOOST_AUTO_TEST_CASE(a_report_survives_the_round_trip) {
  const std::string text = to_json(testing::sample_report());
  const Report report = report_from_json(text);
  BOOST_TEST(to_json(report) == text);
  BOOST_TEST(report.results.at(0).findings.at(0).ladder.at(0).uncertainty == 1e-7);
  BOOST_TEST(report.results.at(2).fallbacks.at("aten::erf") == 2);
}

BOOST_AUTO_TEST_CASE(numbers_that_are_not_finite_survive_too) {
  const Finding finding = report_from_json(to_json(testing::sample_report())).results.at(4).findings.at(0);
  BOOST_TEST(std::isnan(*finding.analytic));
  BOOST_TEST(finding.bracket->front() == -INFINITY);
  BOOST_TEST(finding.bracket->back() == INFINITY);
}

BOOST_AUTO_TEST_CASE(the_largest_seed_survives) {
  BOOST_TEST(report_from_json(to_json(Report{.seed = UINT64_MAX})).seed == UINT64_MAX);
}

BOOST_AUTO_TEST_CASE(a_whole_number_may_be_written_with_a_point) {
  BOOST_TEST(report_from_json(R"({"format": 1.0, "seed": 3.0, "results": []})").seed == 3U);
  BOOST_CHECK_THROW(report_from_json(R"({"format": 1, "seed": 3.5, "results": []})"), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(fields_from_a_later_version_are_ignored) {
  BOOST_TEST(report_from_json(R"({"format": 1, "seed": 3, "added": {}, "results": []})").seed == 3U);
}

BOOST_AUTO_TEST_CASE(bytes_that_are_not_utf8_do_not_spoil_a_report) {
  const Report report{.results = {{.reason = "a\xffz"}}};
  BOOST_TEST(report_from_json(to_json(report)).results.at(0).reason == "a\ufffdz");
}

BOOST_AUTO_TEST_CASE(printable_text_keeps_every_script_and_spells_out_the_rest) {
  BOOST_TEST(printable("größe 重み 🙂\n\t") == "größe 重み 🙂\n\t");
  BOOST_TEST(printable_line("a\nb\r\x1b") == R"(a\x0ab\x0d\x1b)");
  BOOST_TEST(printable("\xc2\x9b") == R"(\xc2\x9b)");          // A terminal's one-character escape.
  BOOST_TEST(printable("\xc0\xaf") == R"(\xc0\xaf)");          // A slash in too many bytes.
  BOOST_TEST(printable("\xed\xa0\x80") == R"(\xed\xa0\x80)");  // A surrogate.
  BOOST_TEST(printable("\xe9\x87") == R"(\xe9\x87)");          // Cut short.
}

}  // namespace
}  // namespace gradgate
