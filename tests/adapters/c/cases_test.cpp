#include <dlfcn.h>

#include <array>
#include <boost/test/unit_test.hpp>
#include <utility>

#include "scale.h"

namespace gradgate::testing {

BOOST_FIXTURE_TEST_SUITE(loading_a_c_plugin, ScalePlugin)

BOOST_AUTO_TEST_CASE(a_library_without_the_interface_has_no_cases) {
  BOOST_TEST(c_plugin_cases(dlopen(nullptr, RTLD_NOW), "self").empty());
}

BOOST_AUTO_TEST_CASE(an_unknown_version_is_refused_with_both_numbers) {
  for (const std::uint32_t version : {0, GRADGATE_C_VERSION + 1}) {
    plugin.version = version;
    BOOST_TEST(refusal([&] { load(); })
                   .starts_with("libscale.so: it declares version " + std::to_string(version) +
                                " of the C interface, and this gradgate reads version 2;"));
  }
}

BOOST_AUTO_TEST_CASE(a_struct_smaller_than_the_first_version_is_refused) {
  plugin.case_size = offsetof(GradgateCase, known_failures);
  BOOST_TEST(refusal([&] { load(); }).starts_with("libscale.so: struct_size or case_size is too small"));
}

BOOST_AUTO_TEST_CASE(cases_are_found_at_the_stride_that_the_plugin_declares) {
  struct Grown {
    GradgateCase known;
    void* later = nullptr;
  };
  std::array<Grown, 2> grown{{{listed}, {listed}}};
  grown[1].known.name = "second";
  plugin = {GRADGATE_C_VERSION, sizeof plugin, sizeof(Grown), &grown[0].known, grown.size()};
  BOOST_TEST(load().at(1).name == "second");
  grown[1].known.name = "scale";
  BOOST_TEST(refusal([&] { load(); }) == "libscale.so: two cases are called \"scale\"");
}

BOOST_AUTO_TEST_CASE(each_null_callback_is_named) {
  const auto without = [&](auto GradgateCase::* callback, const std::string& name) {
    const auto kept = std::exchange(listed.*callback, nullptr);
    BOOST_TEST(refusal([&] { load(); }) ==
               "libscale.so: case \"scale\": the required callback " + name + " is NULL");
    listed.*callback = kept;
  };
  without(&GradgateCase::create, "create");
  without(&GradgateCase::destroy, "destroy");
  without(&GradgateCase::slots, "slots");
  without(&GradgateCase::forward, "forward");
  listed.save = Scale::slots;
  BOOST_TEST(refusal([&] { load(); }).ends_with("it has save, but load is NULL"));
}

BOOST_AUTO_TEST_CASE(an_empty_plugin_and_a_nameless_case_are_refused) {
  listed.name = nullptr;
  BOOST_TEST(refusal([&] { load(); }) == "libscale.so: cases[0] has no name");
  plugin.case_count = 0;
  BOOST_TEST(refusal([&] { load(); }) == "libscale.so: it lists no cases");
}

BOOST_AUTO_TEST_CASE(a_plugins_own_engine_is_its_only_one) {
  plugin.engine = "mine";
  BOOST_TEST(load()[0].framework->engines == (std::vector<std::string>{"mine"}));
  BOOST_CHECK_THROW(build({.engine = host_engine}), Unsupported);
  BOOST_CHECK_THROW(build({.engine = "vulkan"}), Unsupported);
}

BOOST_AUTO_TEST_CASE(tags_and_declarations_come_through) {
  const std::array<const char*, 2> tags{"heavy", nullptr};
  const std::array<GradgateKnownFailure, 2> known{{{"clone", "not yet"}, {}}};
  listed.tags = tags.data();
  listed.known_failures = known.data();
  listed.surrogate = "straight through";
  listed.examples = 3;
  listed.flags = GRADGATE_WRITES_INPUTS;
  const Declarations declared = build()->declarations();
  BOOST_TEST(load()[0].tags == std::vector<std::string>{"heavy"});
  BOOST_TEST(declared.known_failures.at(0).reason == "not yet");
  BOOST_TEST(declared.surrogate->reason == "straight through");
  BOOST_TEST(declared.examples == 3);
  BOOST_TEST((declared.writes_inputs && !declared.writes_parameters && !declared.flush));
}

// Plugins that were built long ago depend on these offsets.
BOOST_AUTO_TEST_CASE(the_fields_of_the_first_version_have_not_moved) {
  constexpr std::size_t word = sizeof(void*);
  BOOST_TEST(offsetof(GradgatePlugin, engine) == 5 * word);
  BOOST_TEST(offsetof(GradgateCase, backward) == 6 * word);
  BOOST_TEST(offsetof(GradgateCase, flat_gradients) == 16 * word);
  BOOST_TEST(offsetof(GradgateCase, known_failures) == 21 * word);
  BOOST_TEST(offsetof(GradgateBuild, float64) == 4 * word);
  BOOST_TEST(offsetof(GradgatePass, needs_backward) == 6 * word + 4);
  BOOST_TEST(offsetof(GradgateReply, fail) == 4 * word);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
