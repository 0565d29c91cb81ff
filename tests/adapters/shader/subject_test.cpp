#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <shaderc/shaderc.hpp>

#include "workbench.h"

namespace gradgate::testing {
namespace {

constexpr std::size_t weight = 0;
constexpr std::size_t x = 1;

Values values_of(Subject& subject, std::size_t slot) {
  Values values(subject.slots().at(slot).size());
  subject.read(slot, 0, values);
  return values;
}

Values output_of(Subject& subject) { return subject.forward({}).outputs.at(0).values; }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_shader_subject, Workbench)

BOOST_AUTO_TEST_CASE(computes_with_what_is_written_and_adds_up_gradients_on_request) {
  const auto subject = build();
  subject->write(weight, 9, Values{4}, Route::raw);
  subject->write(x, 9, Values{0.5}, Route::raw);
  const auto gradient = [&](bool accumulate) {
    BOOST_TEST(output_of(*subject)[9] == 2);
    subject->backward(std::vector<Values>{Values(10, 3)}, {.accumulate = accumulate});
    Values last(1);
    subject->read_gradient(x, 9, last);
    return last[0];
  };
  BOOST_TEST(gradient(false) == 12);
  BOOST_TEST(gradient(true) == 24);
  BOOST_TEST(gradient(false) == 12);
  BOOST_CHECK_THROW(subject->write(x, 9, Values{1, 2}, Route::raw), std::out_of_range);
}

BOOST_AUTO_TEST_CASE(draws_the_layer_and_the_inputs_from_their_own_seeds_within_the_range) {
  const Case scale = load().at(0);
  const auto first = scale.build({.engine = "vulkan", .seed = 1});
  const auto mixed = scale.build({.engine = "vulkan", .seed = 1, .layer_seed = 2});
  BOOST_TEST(values_of(*first, x) == values_of(*mixed, x));
  BOOST_TEST(values_of(*first, weight) != values_of(*mixed, weight));
  const auto [low, high] = std::ranges::minmax(values_of(*first, weight));
  BOOST_TEST((2 <= low && low < high && high <= 3));
}

BOOST_AUTO_TEST_CASE(has_no_gradient_that_no_dispatch_touches) {
  backward("if (i < n) dx[i] = weight[i] * dy[i];");
  const auto subject = build();
  subject->forward({});
  subject->backward(std::vector<Values>{Values(10, 1)}, {});
  BOOST_TEST((subject->has_gradient(x) && !subject->has_gradient(weight)));
}

BOOST_AUTO_TEST_CASE(keeps_what_forward_does_to_a_parameter_but_not_to_an_input) {
  forward("if (i < n) y[i] = x[i] = weight[i] = 7;");
  const auto subject = build();
  const Values before = values_of(*subject, x);
  BOOST_TEST(subject->forward({.watch_inputs = true}).overwritten == std::vector<std::string>{"x"});
  BOOST_TEST(values_of(*subject, x) == before);
  BOOST_TEST(values_of(*subject, weight) == Values(10, 7));
}

BOOST_AUTO_TEST_CASE(gets_every_kind_of_constant) {
  forward(
      "y[0] = v.z; y[1] = a[1]; y[2] = m[1][0]; y[3] = r[1][0]; y[4] = F; y[5] = B ? 1 : 0; y[6] = I;"
      "y[7] = SIZE; y[8] = table[1]; y[9] = y.length();",
      "layout(set = 1, binding = 0) uniform U { vec3 v; int a[2]; mat2 m; layout(row_major) mat2 r; };"
      "layout(binding = 5) buffer Table { int table[]; };"
      "layout(constant_id = 0) const float F = 0; layout(constant_id = 1) const bool B = false;"
      "layout(constant_id = 2) const int I = 0;");
  set("/tensors/table", R"({"role": "constant", "dtype": "int32", "shape": [2], "values": [0, "-n"]})");
  set("/forward/0/bindings", R"({"2": "y", "5": "table",
                                 "1.0": {"v": [1, 2, 3], "a": [4, -5], "m": [6, 7, 8, 9], "r": [1, 2, 3, 4]}})");
  set("/forward/0/specialization", R"({"F": "n / 4", "1": true, "I": -6})");
  set("/forward/0/defines", R"({"SIZE": "{n * 2} + 1"})");
  BOOST_TEST(output_of(*build()) == (Values{3, -5, 8, 3, 2.5, 1, -6, 21, -10, 10}));
}

BOOST_AUTO_TEST_CASE(runs_optimised_spirv_without_names_of_any_version) {
  const Values expected = output_of(*build());
  set("/forward/0/shader", R"("forward.spv")");
  for (const auto version : {shaderc_env_version_vulkan_1_0, shaderc_env_version_vulkan_1_2}) {
    shaderc::CompileOptions options;
    options.SetTargetEnvironment(shaderc_target_env_vulkan, version);
    options.SetOptimizationLevel(shaderc_optimization_level_performance);
    const auto words =
        shaderc::Compiler().CompileGlslToSpv(read("forward.comp"), shaderc_compute_shader, "f", options);
    write("forward.spv",
          {reinterpret_cast<const char*>(words.begin()), reinterpret_cast<const char*>(words.end())});
    set("/forward/0/push_constants", R"({"n": "n"})");
    BOOST_TEST(contains(refusal(), "names were stripped"));
    set("/forward/0/push_constants", R"(["n"])");
    BOOST_TEST(output_of(*build()) == expected);
  }
}

BOOST_AUTO_TEST_CASE(takes_empty_tensors) {
  set("/sizes/0/n", "0");
  BOOST_TEST(build()->forward({}).outputs.at(0).shape == (Shape{2, 0}));
}

BOOST_AUTO_TEST_CASE(names_the_dispatch_that_passes_a_limit_of_the_device) {
  write("forward.comp", "#version 450\nlayout(local_size_x_id = 3) in; void main() {}");
  set("/forward/0",
      R"({"shader": "forward.comp", "bindings": [], "specialization": {"3": 65536}, "groups": [1]})");
  BOOST_CHECK_EXCEPTION(build()->forward({}), std::runtime_error, [](const std::exception& error) {
    return contains(error.what(), "forward[0] (forward.comp): its work group is [65536, 1, 1]");
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
