#include <rapidcheck.h>

#include <boost/test/unit_test.hpp>
#include <cmath>

#include "harness/compare/observation.h"
#include "harness/subject/dlpack.h"
#include "harness/subject/magnitude.h"
#include "harness/subject/noise.h"

using namespace gradgate;

namespace {

Observation output(Values values, Dtype dtype = Dtype::float32) {
  return {{Quantity::output, "y", {std::ssize(values)}, dtype, hold(values)}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(numbers)

BOOST_AUTO_TEST_CASE(a_stream_is_the_same_from_any_offset) {
  BOOST_TEST(rc::check([](std::uint64_t seed) {
    const auto offset = *rc::gen::inRange<std::int64_t>(0, 700);
    Values whole(1000);
    Values tail(1000 - offset);
    draw(Key(seed), 0, whole);
    draw(Key(seed), offset, tail);
    RC_ASSERT(std::ranges::equal(tail, std::span(whole).subspan(offset)));
    RC_ASSERT(std::ranges::all_of(whole, [](double x) { return std::abs(x) >= 0.5 && std::abs(x) <= 1.5; }));
  }));
}

BOOST_AUTO_TEST_CASE(forked_streams_are_uncorrelated) {
  Values left(1 << 18);
  Values right(left.size());
  draw(Key(1).fork("a"), 0, left);
  draw(Key(1).fork("b"), 0, right);
  BOOST_TEST(std::abs(dot(left, right)) < 5 * std::sqrt(left.size()));
}

BOOST_AUTO_TEST_CASE(masks_and_zeros_do_not_sway_the_typical_magnitude) {
  BOOST_TEST(typical_magnitude(Values{1, -2, 3, 0, 0, -1e9, -1e9, -1e9, -1e9, -INFINITY, NAN}) == 2);
  BOOST_TEST(typical_magnitude(Values(5)) == 0.3);
  Values sparse(100'000);
  sparse[77'777] = 4;
  BOOST_TEST(typical_magnitude(sparse) == 4);
}

BOOST_AUTO_TEST_CASE(sixteen_bit_values_survive_a_write_and_a_read) {
  BOOST_TEST(rc::check([](std::uint16_t bits, bool brain) {
    std::int64_t size = 1;
    std::uint16_t copy = 0;
    DLTensor tensor{
        &bits, {kDLCPU, 0}, 1, {static_cast<std::uint8_t>(brain ? kDLBfloat : kDLFloat), 16, 1}, &size};
    double value = 0;
    read_elements(tensor, 0, {&value, 1});
    RC_PRE(!std::isnan(value));
    RC_ASSERT(round_to(dtype_of(tensor), value) == value);
    tensor.data = &copy;
    write_elements(tensor, 0, {&value, 1});
    RC_ASSERT(copy == bits);
  }));
}

BOOST_AUTO_TEST_CASE(nan_never_passes_a_comparison) {
  BOOST_TEST(compare(output({1, 2}), output({1, NAN}), nullptr).differences.size() == 1);
  BOOST_TEST(compare(output({1, NAN}), output({1, 2}), nullptr).differences.size() == 1);
  BOOST_TEST(compare(output({1, NAN}), output({1, NAN}), nullptr).unmeasured == "y");
}

BOOST_AUTO_TEST_CASE(a_mask_does_not_hide_a_difference_beside_it) {
  const Comparison found = compare(output({-1e9, 0.5, -INFINITY}), output({-1e9, 0.501, -INFINITY}), nullptr);
  BOOST_REQUIRE(found.differences.size() == 1);
  BOOST_TEST(*found.differences[0].index == Shape{1});
}

BOOST_AUTO_TEST_CASE(measured_rounding_excuses_only_differences_of_its_own_size) {
  const RoundingSamples samples = [] { return std::vector<Observation>{output({1.0001, 1})}; };
  BOOST_TEST(compare(output({1, 1}), output({1, 1.0005}), samples).differences.empty());
  BOOST_TEST(compare(output({1, 1}), output({1, 1.01}), samples).differences.size() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
