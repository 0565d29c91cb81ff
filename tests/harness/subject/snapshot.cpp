#include "harness/subject/snapshot.h"

#include <rapidcheck.h>

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <map>

#include "harness/subject/magnitude.h"

using namespace gradgate;

BOOST_AUTO_TEST_SUITE(snapshots)

// Worked out from the formula in harness/subject/noise.h, apart from the code.
BOOST_AUTO_TEST_CASE(a_direction_has_its_golden_values) {
  const std::map<std::int64_t, double> golden{{0, 0x1.4bbbce0000000p-1},
                                              {1, -0x1.63784e0000000p+0},
                                              {255, 0x1.1041b00000000p-1},
                                              {256, 0x1.aa4fe80000000p-1},
                                              {10000000000, -0x1.5229720000000p+0}};
  for (const auto& [position, expected] : golden) {
    double number = 0;
    draw(Key(42), position, {&number, 1});
    BOOST_TEST(number == expected);
  }
}

BOOST_AUTO_TEST_CASE(a_host_snapshot_gives_back_every_bit_in_any_window) {
  BOOST_TEST(rc::check([] {
    Values values(2 * chunk_size + 9, 0.5);
    values[*rc::gen::inRange<std::size_t>(0, values.size())] =
        *rc::gen::element<double>(0.1, 0.1F, NAN, -0.0, 1e300);
    const auto offset = *rc::gen::inRange<std::size_t>(0, values.size());
    Values window(values.size() - offset);
    hold(values)->read(offset, window);
    RC_ASSERT(same_bits(window, std::span<const double>(values).subspan(offset)));
  }));
}

BOOST_AUTO_TEST_CASE(a_summary_leaves_out_a_mask_in_any_chunk) {
  Values values(3 * chunk_size, -2);
  std::fill_n(values.begin(), chunk_size + 5, 0);
  values.back() = -1e4;
  const Summary summary = hold(values)->summarise();
  const auto twos = static_cast<double>(2 * chunk_size - 6);
  BOOST_TEST(summary.level == std::sqrt(4 * twos / (3 * chunk_size - 1)));
  BOOST_TEST((summary.norm == std::sqrt(4 * twos + 1e8) && summary.largest == 1e4));
  BOOST_TEST((summary.nonzero.first == chunk_size + 5 && summary.nonzero.count == twos + 1));
}

BOOST_AUTO_TEST_CASE(sixteen_bits_round_to_even_down_to_their_denormals) {
  const Values given{1 + 0x1p-8, 1 + 0x3p-8, -0x3p-134, 0x1p-134, 0x1.FFp127, -1e308, INFINITY};
  Values rounded = given;
  round_to(Dtype::bfloat16, rounded);
  BOOST_TEST(rounded == (Values{1, 1 + 0x1p-6, -0x1p-132, 0, INFINITY, -INFINITY, INFINITY}));
  BOOST_TEST(round_to(Dtype::float16, 65519.9) == 65504);
  BOOST_TEST(round_to(Dtype::float16, 0x3p-25) == 0x1p-23);
  BOOST_TEST(std::isnan(round_to(Dtype::float16, NAN)));
}

BOOST_AUTO_TEST_CASE(nan_against_a_number_is_the_worst_gap) {
  const Gap gap = hold(Values{1, 2, 3})->compare(*hold(Values{1.5, NAN, 3}), 1, 0.1);
  BOOST_TEST((std::isinf(gap.worst) && gap.position == 1 && gap.beyond == 2));
}

BOOST_AUTO_TEST_CASE(zips_and_sums_follow_their_formulas) {
  const SnapshotPtr x = hold(Values{1, -2, -3, 0, INFINITY, 4});
  const SnapshotPtr y = hold(Values{-2, 3, 0, INFINITY, 0, 1});
  const auto zip = [&](Zip how) { return values_of(*x->zip(how, *y)); };
  BOOST_TEST(zip(Zip::sum) == (Values{-1, 1, -3, INFINITY, INFINITY, 5}));
  BOOST_TEST(zip(Zip::difference) == (Values{3, -5, -3, -INFINITY, INFINITY, 3}));
  BOOST_TEST(zip(Zip::product) == (Values{-2, -6, 0, 0, 0, 4}));
  BOOST_TEST(zip(Zip::mask) == (Values{1, -2, 0, 0, 0, 4}));
  BOOST_TEST(zip(Zip::sign) == (Values{-1, 2, -3, 0, INFINITY, 4}));
  BOOST_TEST(values_of(*x->along({.least = 1.5, .held = {1, 2}})) == (Values{1.5, 0, 3, 1.5, 0, 4}));

  Values rows(3 * chunk_size);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<double>(i % 3);
  BOOST_TEST(hold(rows)->sums(3, true) == Values(chunk_size, 3));
  BOOST_TEST(hold(rows)->sums(3, false) == (Values{0, chunk_size, 2 * chunk_size}));
}

BOOST_AUTO_TEST_SUITE_END()
