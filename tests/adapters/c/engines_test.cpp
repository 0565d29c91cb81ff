#include <array>
#include <boost/test/unit_test.hpp>

#include "scale.h"

namespace gradgate::testing {
namespace {

struct TwoEngines : ScalePlugin {
  TwoEngines() { plugin.engines = names.data(); }

  std::array<const char*, 3> names{"cpu", "gpu", nullptr};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_plugins_engines, TwoEngines)

BOOST_AUTO_TEST_CASE(are_unknown_to_a_plugin_that_was_built_before_they_existed) {
  plugin.version = 1;
  plugin.struct_size = offsetof(GradgatePlugin, engines);
  BOOST_TEST(load()[0].framework->engines == std::vector<std::string>{host_engine});
}

BOOST_AUTO_TEST_CASE(are_each_opened_once_and_may_be_unavailable) {
  static int opened = 0;
  plugin.open = [](std::size_t engine, GradgateReply* reply) {
    ++opened;
    return engine == 0 ? GRADGATE_OK : reply->fail(reply, GRADGATE_FAILED, "no card");
  };
  const Case scale = load()[0];
  scale.build({.engine = "cpu"});
  BOOST_TEST(scale.framework->describe("cpu").unavailable.empty());
  BOOST_TEST(scale.framework->describe("gpu").unavailable.ends_with("no card"));
  BOOST_TEST(refusal([&] { scale.build({.engine = "gpu"}); }).ends_with("no card"));
  BOOST_TEST(opened == 2);
}

BOOST_AUTO_TEST_CASE(are_never_their_own_reference) {
  BOOST_TEST(!build({.engine = "cpu"})->declarations().reference);
  BOOST_TEST(build({.engine = "gpu"})->declarations().reference);
  listed.declarations = R"({"reference": {"engine": "gpu"}})";
  BOOST_TEST(build({.engine = "cpu"})->declarations().reference);
  BOOST_TEST(!build({.engine = "gpu"})->declarations().reference);
}

BOOST_AUTO_TEST_CASE(are_refused_with_the_cause_of_a_mistake) {
  const auto mistake = [&](const char* declarations) {
    listed.declarations = declarations;
    return refusal([&] { load(); });
  };
  BOOST_TEST(mistake(R"({"reference": {"engine": "tpu"}})").ends_with("'tpu', but the plugin has cpu, gpu"));
  BOOST_TEST(mistake(R"({"sweep": {"n": []}})").ends_with("sweep.n: expected at least one value"));
  BOOST_TEST(mistake(R"({"sweep": {"n": {"from": 1, "to": 2, "step": 0}}})")
                 .ends_with("sweep.n.step: expected a number from 1 up"));
  plugin.registry = names.data();
  BOOST_TEST(
      mistake(R"({"covers": ["cpx"]})").ends_with("covers 'cpx', which is not in the plugin's registry"));
  names[1] = "cpu";
  BOOST_TEST(mistake(nullptr).ends_with("two engines are called 'cpu'"));
  plugin.error = "it has no licence";
  BOOST_TEST(mistake(nullptr) == "libscale.so: it has no licence");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(a_c_case, ScalePlugin)

BOOST_AUTO_TEST_CASE(gets_each_setting_or_its_default) {
  static std::string seen;
  listed.create = [](const GradgateBuild* build, void** layer, GradgateReply* reply) {
    seen = std::to_string(static_cast<int>(gradgate_setting(build, "n")->number)) +
           gradgate_setting(build, "type")->text + gradgate_setting(build, "base")->text;
    return Scale::create(build, layer, reply);
  };
  listed.declarations =
      R"({"sweep": {"n": [9, 10, 2], "type": ["f16", "q8"]}, "options": {"base": [500, 1e4]}})";
  BOOST_TEST(load()[0].sweep.at(0).values == (std::vector<std::string>{"2", "9", "10"}));
  BOOST_TEST(build()->declarations().options.at(0).values == (std::vector<std::string>{"500", "10000"}));
  BOOST_TEST(seen == "9f16500");
  build({.parameters = {{"n", "33"}, {"type", "q8"}, {"base", "7"}}});
  BOOST_TEST(seen == "33q87");
  BOOST_TEST(refusal<std::invalid_argument>([&] { build({.parameters = {{"n", "many"}}}); }) ==
             "n takes a number, not 'many'");
}

BOOST_AUTO_TEST_CASE(is_forward_only_if_its_backward_is_absent_or_unsupported_and_not_if_it_fails) {
  BOOST_TEST(!build()->declarations().forward_only);
  listed.backward = [](void*, const GradgatePass*, GradgateReply*) -> std::int32_t {
    return GRADGATE_FAILED;
  };
  BOOST_TEST(!build()->declarations().forward_only);
  listed.backward = [](void*, const GradgatePass*, GradgateReply*) -> std::int32_t {
    return GRADGATE_UNSUPPORTED;
  };
  BOOST_TEST(build()->declarations().forward_only);
  listed.backward = nullptr;
  BOOST_TEST(build()->declarations().forward_only);
  BOOST_TEST(!build()->forward({}).outputs.at(0).claims_gradient);
}

BOOST_AUTO_TEST_CASE(fails_on_purpose_only_with_the_code_for_unsupported) {
  static std::int32_t code = 0;
  listed.forward = [](void*, const GradgatePass*, GradgateReply*) { return code; };
  for (const std::int32_t returned : {GRADGATE_FAILED, GRADGATE_UNSUPPORTED}) {
    code = returned;
    BOOST_CHECK_EXCEPTION(build()->forward({}), LayerError, [](const LayerError& error) {
      return error.raised == (code == GRADGATE_UNSUPPORTED ? Raised::unsupported : Raised::by_accident);
    });
  }
}

BOOST_AUTO_TEST_CASE(draws_values_by_name_and_seed) {
  listed.create = [](const GradgateBuild* build, void** layer, GradgateReply* reply) {
    Scale::create(build, layer, reply);
    Scale& self = Scale::of(*layer);
    reply->draw(reply, "weight", self.view(self.weight), 2, 3);
    reply->draw(reply, "x", self.view(self.x), 2, 3);
    return 0;
  };
  const auto drawn = [&](std::uint64_t seed, std::size_t slot) {
    return values_of(*build({.seed = seed})->snapshot(slot, 6));
  };
  for (const double value : drawn(0, 0)) BOOST_TEST((value >= 2 && value <= 3));
  BOOST_TEST(drawn(0, 0) == drawn(0, 0));
  BOOST_TEST(drawn(0, 0) != drawn(0, 1));
  BOOST_TEST(drawn(0, 0) != drawn(1, 0));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
