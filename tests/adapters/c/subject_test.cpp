#include <boost/test/unit_test.hpp>

#include "harness/subject/variant.h"
#include "scale.h"

namespace gradgate::testing {
namespace {

constexpr std::size_t weight = 0;
constexpr std::size_t x = 1;
const std::vector<Values> ones{Values(6, 1)};

Values values_of(Subject& subject, std::size_t slot) {
  Values values(6);
  subject.read(slot, 0, values);
  return values;
}

Values gradient_of(Subject& subject, std::size_t slot) {
  Values values(6);
  subject.read_gradient(slot, 0, values);
  return values;
}

void step(Subject& subject, const Backward& options = {}) {
  subject.forward({});
  subject.backward(ones, options);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_c_subject, ScalePlugin)

BOOST_AUTO_TEST_CASE(lists_parameters_before_inputs_and_computes_with_what_is_written) {
  const auto subject = build();
  BOOST_TEST(subject->slots().at(weight).name == "weight");
  subject->write(weight, 4, Values{-1, -2}, Route::raw);
  subject->write(x, 0, Values{7}, Route::raw);
  const Output y = subject->forward({}).outputs.at(0);
  BOOST_TEST(y.name == "output");
  BOOST_TEST(y.values == (Values{7, 2, 4.5, 8, -2.5, -6}));
  subject->backward(ones, {});
  BOOST_TEST(gradient_of(*subject, x) == (Values{1, 2, 3, 4, -1, -2}));
  BOOST_CHECK_THROW(subject->write(x, 5, Values{1, 2}, Route::raw), std::out_of_range);
  BOOST_CHECK_THROW(subject->write(weight, 5, Values{1, 2}, Route::raw), std::out_of_range);
}

BOOST_AUTO_TEST_CASE(takes_the_layer_from_one_seed_and_the_inputs_from_another) {
  const auto subject = build({.seed = 1, .layer_seed = 2, .example = 1});
  BOOST_TEST(values_of(*subject, weight)[0] == 21);
  BOOST_TEST(values_of(*subject, x)[0] == 110.5);
}

BOOST_AUTO_TEST_CASE(gives_the_same_values_in_every_layout) {
  listed.flags = GRADGATE_HONOURS_STRIDES;
  static Shape strides;
  listed.backward = [](void* layer, const GradgatePass* pass, GradgateReply* reply) {
    strides = {pass->inputs[0].strides[0], pass->inputs[0].strides[1], pass->upstream[0].strides[1]};
    return Scale::backward(layer, pass, reply);
  };
  const auto subject = build();
  const auto seen = [&](Layout inputs, Layout upstream) {
    subject->forward({.inputs = inputs});
    subject->backward(ones, {.upstream = upstream});
    BOOST_TEST(gradient_of(*subject, weight) == values_of(*subject, x));
    return strides;
  };
  BOOST_TEST(seen(Layout::contiguous, Layout::broadcast) == (Shape{3, 1, 0}));
  BOOST_TEST(seen(Layout::strided, Layout::permuted) == (Shape{2, 4, 2}));
}

BOOST_AUTO_TEST_CASE(adds_up_gradients_only_where_the_plugin_does_not_claim_to) {
  const auto twice = [&](std::size_t slot) {
    const auto subject = build();
    step(*subject);
    step(*subject, {.accumulate = true});
    return gradient_of(*subject, slot)[1];
  };
  BOOST_TEST(twice(weight) == 2);
  // Scale replaces its gradient, so this claim is false, and must show.
  listed.zero_gradients = [](void*, GradgateReply*) { return 0; };
  BOOST_TEST(twice(weight) == 1);
  BOOST_TEST(twice(x) == 4);
}

BOOST_AUTO_TEST_CASE(tells_the_plugin_of_every_write) {
  static std::string told;
  listed.updated = [](void*, const char* slot, GradgateReply*) {
    told += slot;
    return 0;
  };
  const auto subject = build();
  subject->write(weight, 0, Values{1}, Route::raw);
  subject->write(weight, 0, Values{1}, Route::in_place);
  BOOST_TEST(told == "weightweight");
}

BOOST_AUTO_TEST_CASE(notices_what_a_backward_overwrites_unless_it_is_declared) {
  const auto overwritten = [&] {
    const auto subject = build();
    step(*subject, {.watch = true});
    step(*subject);
    std::string names;
    for (const Shared& one : subject->overwritten())
      names += one.as == Shared::As::upstream ? "d" + one.name : one.name;
    BOOST_TEST(subject->overwritten().empty());
    return names;
  };
  BOOST_TEST(overwritten().empty());
  listed.backward = [](void* layer, const GradgatePass* pass, GradgateReply* reply) {
    *static_cast<double*>(pass->inputs[0].data) = *static_cast<double*>(pass->upstream[0].data) = -1;
    return Scale::backward(layer, pass, reply);
  };
  BOOST_TEST(overwritten() == "doutputx");
  listed.flags = GRADGATE_WRITES_UPSTREAM;
  BOOST_TEST(overwritten() == "x");
  listed.flags |= GRADGATE_WRITES_INPUTS;
  BOOST_TEST(overwritten().empty());
}

BOOST_AUTO_TEST_CASE(notices_a_write_through_a_pointer_kept_from_an_earlier_backward) {
  static double* kept = nullptr;
  listed.backward = [](void* layer, const GradgatePass* pass, GradgateReply* reply) {
    if (kept != nullptr) *kept = 0;
    kept = static_cast<double*>(pass->upstream[0].data);
    return Scale::backward(layer, pass, reply);
  };
  const auto subject = build();
  kept = nullptr;  // Building tries a backward on another layer.
  step(*subject, {.watch = true});
  step(*subject);
  BOOST_TEST(subject->overwritten().size() == 1);
}

BOOST_AUTO_TEST_CASE(takes_an_input_of_another_shape_only_if_the_plugin_says_so) {
  listed.forward = [](void*, const GradgatePass* pass, GradgateReply* reply) {
    reply->tensor(reply, "y", pass->inputs[0]);
    return 0;
  };
  BOOST_CHECK_THROW(build()->replace_input(x, {1, 2}, Values{8, 9}), Unsupported);
  listed.flags = GRADGATE_ANY_SHAPE;
  const auto subject = build();
  subject->replace_input(x, {1, 2}, Values{8, 9});
  BOOST_TEST(subject->slots().at(x).shape == (Shape{1, 2}));
  BOOST_TEST(subject->forward({}).outputs.at(0).values == (Values{8, 9}));
}

BOOST_AUTO_TEST_CASE(runs_its_step_in_place_of_forward_and_says_which_is_the_first) {
  static std::string firsts;
  listed.step = [](void* layer, const GradgatePass* pass, std::int32_t first, GradgateReply* reply) {
    firsts += std::to_string(first);
    return Scale::forward(layer, pass, reply);
  };
  BOOST_TEST(refusal([&] { load(); }).ends_with("add GRADGATE_ANY_SHAPE to the flags"));
  listed.flags = GRADGATE_ANY_SHAPE;
  const auto subject = build();
  BOOST_TEST(subject->declarations().incremental);
  for (int cutting = 0; cutting < 2; ++cutting) {
    subject->variant(variants::stepped, {});
    subject->forward({.autograd = false});
    subject->forward({.autograd = false});
  }
  BOOST_TEST(firsts == "1010");
}

BOOST_AUTO_TEST_CASE(reads_further_declarations_from_json) {
  listed.declarations = R"({"tolerances": [{"bound": 0.02, "reason": "a fast exp"}]})";
  BOOST_TEST(build()->declarations().tolerances.at(0).bound == 0.02);
  listed.declarations = R"({"tolerance": []})";
  BOOST_TEST(refusal([&] { load(); }).starts_with("libscale.so: case \"scale\": declarations: "));
}

BOOST_AUTO_TEST_CASE(notices_an_overwritten_input_and_keeps_its_own_copy) {
  listed.forward = [](void* layer, const GradgatePass* pass, GradgateReply* reply) {
    *static_cast<double*>(pass->inputs[0].data) = -1;
    return Scale::forward(layer, pass, reply);
  };
  const auto subject = build();
  BOOST_TEST(subject->forward({.watch_inputs = true}).overwritten == std::vector<std::string>{"x"});
  BOOST_TEST(values_of(*subject, x)[0] == 0.5);
}

BOOST_AUTO_TEST_CASE(shows_tied_names_as_one_slot) {
  listed.slots = [](void* layer, GradgateReply* reply) {
    reply->slot(reply, "head", GRADGATE_PARAMETER, Scale::of(layer).view(Scale::of(layer).weight));
    return Scale::slots(layer, reply);
  };
  const auto subject = build();
  BOOST_TEST(subject->slots().at(0).aliases == std::vector<std::string>{"weight"});
  step(*subject);
  BOOST_TEST(subject->has_gradient(0));
}

BOOST_AUTO_TEST_CASE(has_no_gradient_where_the_plugin_gave_none) {
  listed.backward = [](void* layer, const GradgatePass*, GradgateReply* reply) {
    reply->tensor(reply, "weight", Scale::of(layer).view(Scale::of(layer).weight_gradient));
    return 0;
  };
  const auto subject = build();
  step(*subject);
  BOOST_TEST((subject->has_gradient(weight) && !subject->has_gradient(x)));
}

BOOST_AUTO_TEST_CASE(has_only_the_abilities_that_the_plugin_offers) {
  const auto subject = build();
  BOOST_TEST((subject->cloning() == nullptr && subject->saving() == nullptr && !subject->mode()));
  listed.clone = [](void* layer, void** copy, GradgateReply*) {
    *copy = layer;
    return 0;
  };
  BOOST_TEST(refusal([&] { build()->cloning()->clone(); }) ==
             "clone gave the layer itself instead of a copy");
}

BOOST_AUTO_TEST_CASE(has_no_float64_if_the_plugin_ignores_the_request) {
  BOOST_CHECK_NO_THROW(build({.float64 = true}));
  listed.slots = [](void* layer, GradgateReply* reply) {
    reply->slot(reply, "x", GRADGATE_INPUT, gradgate_floats(Scale::of(layer).x.data(), 32, 0, nullptr));
    return 0;
  };
  BOOST_TEST(refusal<Unsupported>([&] { build({.float64 = true}); }).ends_with("slot \"x\" is float32"));
}

BOOST_AUTO_TEST_CASE(turns_codes_into_exceptions_with_the_plugins_message) {
  listed.forward = [](void*, const GradgatePass*, GradgateReply* reply) {
    return reply->fail(reply, -7, "the device is gone");
  };
  BOOST_TEST(refusal([&] { build()->forward({}); }) == "forward failed with code -7: the device is gone");
  listed.create = [](const GradgateBuild*, void**, GradgateReply*) -> std::int32_t {
    return GRADGATE_UNSUPPORTED;
  };
  BOOST_CHECK_THROW(build(), Unsupported);
}

BOOST_AUTO_TEST_CASE(refuses_a_gradient_of_the_wrong_shape_or_name) {
  static const char* name = "weight";
  listed.backward = [](void* layer, const GradgatePass*, GradgateReply* reply) {
    Shape transposed{3, 2};
    reply->tensor(reply, name, gradgate_floats(Scale::of(layer).x.data(), 64, 2, transposed.data()));
    return 0;
  };
  BOOST_TEST(refusal([&] { step(*build()); }) ==
             "backward gave \"weight\" a gradient of shape [3, 2], but the slot is [2, 3]");
  name = "wieght";
  BOOST_TEST(refusal([&] { step(*build()); }).ends_with("which is not a slot; the slots are weight, x"));
}

BOOST_AUTO_TEST_CASE(refuses_a_malformed_tensor_without_reading_it) {
  static DLTensor given;
  listed.forward = [](void*, const GradgatePass*, GradgateReply* reply) {
    reply->tensor(reply, "y", given);
    return 0;
  };
  const auto complaint = [&](const DLTensor& tensor) {
    given = tensor;
    return refusal([&] { build()->forward({}); });
  };
  float value = 0;
  Shape shape{2, -3};
  BOOST_TEST(complaint(gradgate_floats(nullptr, 32, 1, shape.data())) ==
             "forward gave a malformed tensor \"y\": its data is NULL");
  BOOST_TEST(complaint(gradgate_floats(&value, 32, 2, shape.data())).ends_with("an axis of -3"));
  BOOST_TEST(complaint(gradgate_floats(&value, 32, 1, nullptr)).ends_with("its shape is NULL"));
  BOOST_TEST(complaint(gradgate_floats(&value, 24, 0, nullptr)).ends_with("with 24 bits"));
  BOOST_TEST(complaint({.device = {kDLCUDA, 0}}).ends_with("only kDLCPU (1) can be read"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
