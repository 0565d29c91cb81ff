#include <boost/test/unit_test.hpp>

#include "workbench.h"

namespace gradgate::testing {

BOOST_FIXTURE_TEST_SUITE(the_memory_audit, Workbench)

BOOST_AUTO_TEST_CASE(finds_nothing_in_correct_shaders) {
  BOOST_TEST(audit().empty());
  forward("if (i < y.length()) y[i] = weight[i] * x[i];");
  BOOST_TEST(audit().empty());
  // A load outside whose value is dropped harms nothing.
  forward("float next = x[i + 1]; if (i < n) y[i] = i + 1 < n ? next : 0;");
  BOOST_TEST(audit().empty());
}

BOOST_AUTO_TEST_CASE(does_not_take_an_output_that_is_nan_for_unwritten) {
  forward("if (i < n) y[i] = uintBitsToFloat(0x7fc00000u);");
  BOOST_TEST(audit().empty());
}

BOOST_AUTO_TEST_CASE(finds_a_write_past_the_end_and_its_dispatch) {
  backward("dx[i] = weight[i] * dy[i]; if (i < n) dweight[i] = x[i] * dy[i];");
  const Finding finding = only("out_of_bounds", "grad(x)");
  BOOST_TEST(contains(finding.message, "past the end (positions 10 to 15)"));
  BOOST_TEST(finding.stage == "backward[0] (backward.comp)");
}

BOOST_AUTO_TEST_CASE(finds_a_write_at_any_distance_on_either_side) {
  for (const auto& [index, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"n", "past the end (position 10)"},
           {"n + 998", "past the end (position 1008)"},
           {"n - 11", "before the start (position -1)"},
           {"uint(n) - 1009u", "before the start (position -999)"},
           {"n * 100000000", ", or further)"},
           {"n * -100000000", ", or further)"}}) {
    forward(good_forward + "weight[" + index + "] = 0;");
    BOOST_TEST(contains(only("out_of_bounds", "weight").message, words));
  }
}

BOOST_AUTO_TEST_CASE(finds_a_vector_that_straddles_the_end) {
  forward("if (4 * i < n) quads[i] = vec4(1);", "layout(binding = 2) buffer Quads { vec4 quads[]; };");
  BOOST_TEST(contains(only("out_of_bounds", "y").message, "positions 10 to 11"));
  forward(good_forward + "quads[n - 11].w = 1;", "layout(binding = 0) buffer Quads { vec4 quads[]; };");
  BOOST_TEST(contains(only("out_of_bounds", "x").message, "position -1)"));
}

BOOST_AUTO_TEST_CASE(finds_the_elements_that_too_few_groups_leave_unwritten) {
  set("/forward/0/groups/0", "\"floor(n / 8)\"");
  const Finding finding = only("unwritten", "y");
  BOOST_TEST(finding.message == "no dispatch writes 2 of the 10 elements of y (y[1, 3..4])");
  BOOST_TEST(*finding.index == (Shape{1, 3}));
}

BOOST_AUTO_TEST_CASE(finds_a_sum_without_its_clear_and_accepts_it_with_one) {
  backward("if (i < n) { dx[i] = weight[i] * dy[i]; if (i > 0) dweight[i] += x[i] * dy[i]; }");
  BOOST_TEST(only("uninitialised", "grad(weight)").message ==
             "what grad(weight) held before changes every element of grad(weight)");
  set("/backward", R"json([{"clear": "grad(weight)"},
                           {"shader": "backward.comp", "push_constants": ["n"], "groups": [2],
                            "bindings": ["x", "weight", "grad(y)", "grad(x)", "grad(weight)"]}])json");
  BOOST_TEST(audit().empty());
}

BOOST_AUTO_TEST_CASE(finds_old_contents_behind_a_maximum_or_a_factor_of_zero) {
  for (const char* body :
       {"y[i] = max(y[i], x[i]);", "y[i] = min(y[i], x[i]);", "y[i] = (n - 10) * y[i] + x[i];"}) {
    forward(std::string("if (i < n) ") + body);
    only("uninitialised", "y");
  }
}

BOOST_AUTO_TEST_CASE(names_the_scratch_buffer_that_a_result_depends_on) {
  set("/tensors/spare", R"({"role": "scratch", "shape": [4]})");
  set("/forward/0/bindings/3", R"("spare")");
  forward("if (i < n) y[i] = x[i] + (i == 7 ? spare[1] : 0);",
          "layout(binding = 3) buffer S { float spare[]; };");
  BOOST_TEST(only("uninitialised", "y").message ==
             "what spare held before changes 1 of the 10 elements of y (y[1, 2])");
}

BOOST_AUTO_TEST_CASE(finds_a_read_outside_that_reaches_a_result) {
  forward("if (i < n) y[i] = x[i] - x[i - 1];");
  BOOST_TEST(only("out_of_bounds_read", "y").message ==
             "memory outside x changes 1 of the 10 elements of y (y[0, 0])");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
