#include <boost/test/unit_test.hpp>

#include "../c/scale.h"
#include "workbench.h"

namespace gradgate::testing {
namespace {

/// The manifest at the shapes of the C plugin's Scale, which is its reference.
struct Referenced : Workbench {
  Referenced() {
    set("/sizes/0/n", "6");
    set("/tensors/weight/shape", R"([2, "n / 2"])");
    set("/reference", R"({"target": "libscale.so"})");
    load_reference = [this](const std::string& target) {
      BOOST_TEST(target == (folder / "libscale.so").string());
      return cases;
    };
  }

  std::unique_ptr<Subject> reference(std::size_t size = 0) const {
    return load().at(size).build({.float64 = true, .oracle = true});
  }

  ScalePlugin plugin;
  std::vector<Case> cases = plugin.load();
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_manifests_reference, Referenced)

BOOST_AUTO_TEST_CASE(has_the_names_and_values_of_the_shader_in_float64) {
  const Output wide = reference()->forward({}).outputs.at(0);
  const Output narrow = build()->forward({}).outputs.at(0);
  BOOST_TEST(wide.name == "y");
  BOOST_TEST((wide.dtype == Dtype::float64));
  for (std::size_t i = 0; i < 6; ++i)
    BOOST_TEST(round_to(Dtype::float32, wide.values.at(i)) == narrow.values.at(i));
}

BOOST_AUTO_TEST_CASE(may_call_a_tensor_otherwise) {
  set("/tensors/weight/reference", R"("gain")");
  BOOST_TEST(contains(refusal(), R"(scale has no tensor "gain" (it has weight, x))"));
  set("/tensors/weight/reference", R"("x")");
  set("/tensors/x/reference", R"("weight")");
  BOOST_TEST(reference()->slots().at(0).name == "weight");
}

BOOST_AUTO_TEST_CASE(may_lack_one_size_but_not_all) {
  set("/sizes/1", R"({"n": 8})");
  BOOST_TEST(
      contains(testing::refusal<Unsupported>([&] { reference(1); }), "has \"weight\" as [2, 3], not [2, 4]"));
  set("/sizes/0/n", "4");
  BOOST_TEST(refusal().starts_with("reference: at n=4, no example of the reference has the layer's tensors"));
}

BOOST_AUTO_TEST_CASE(is_given_the_swept_names_that_it_has) {
  set("/sizes/0/unused", "1");
  set("/sweep", R"({"n": [6, 8], "unused": [1, 2]})");
  Parameters given;
  cases[0].parameters = {"n"};
  cases[0].build = [&given, make = cases[0].build](const Build& build) {
    given = build.parameters;
    return make(build);
  };
  const SubjectFactory swept = load().at(1).build;
  BOOST_TEST(swept({.float64 = true, .parameters = {{"unused", "2"}}, .oracle = true})->slots().size() == 2);
  BOOST_TEST((given == Parameters{{"n", "6"}}));
  BOOST_CHECK_THROW(swept({.float64 = true, .parameters = {{"n", "8"}}, .oracle = true}), Unsupported);
  BOOST_TEST(given.at("n") == "8");
}

BOOST_AUTO_TEST_CASE(must_be_named_where_two_cases_fit) {
  cases.push_back(cases[0]);
  cases[1].name = "other";
  BOOST_TEST(contains(refusal(), "both scale and other fit"));
  set("/reference/case", R"("absent")");
  BOOST_TEST(contains(refusal(), "has no case \"absent\""));
  set("/reference/case", R"("other")");
  BOOST_TEST(reference()->slots().size() == 2);
}

BOOST_AUTO_TEST_CASE(keeps_the_shape_of_its_own_output_for_parity_to_compare) {
  set("/tensors/y/shape", "[6]");
  BOOST_TEST(reference()->forward({}).outputs.at(0).shape == (Shape{2, 3}));
}

BOOST_AUTO_TEST_CASE(serves_a_manifest_that_has_no_backward_and_so_is_forward_only) {
  set("/backward", "");
  BOOST_TEST(build()->declarations().forward_only);
  BOOST_TEST((build()->slots().back().role == Role::input));
  BOOST_TEST(!build()->forward({}).outputs.at(0).claims_gradient);
  BOOST_TEST(reference()->forward({}).outputs.size() == 1);
}

BOOST_AUTO_TEST_CASE(is_declared_by_the_subject) {
  BOOST_TEST(build()->declarations().reference);
  set("/reference", "");
  BOOST_TEST(!build()->declarations().reference);
}

BOOST_AUTO_TEST_CASE(that_is_absent_says_how_to_add_one) {
  set("/reference", "");
  BOOST_TEST(contains(testing::refusal<Unsupported>([&] { reference(); }), R"(add "reference")"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
