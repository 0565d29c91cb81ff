#include <gradgate/lazy.h>

#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;
using Names = std::vector<std::string>;
namespace nn = torch::nn;

GRADGATE_CASE("macro/plain") { return layer(nn::Tanh(), torch::randn({2})); }
GRADGATE_CASE("macro/tagged", "heavy", "slow") { throw std::logic_error("tags need no factory"); }

BOOST_AUTO_TEST_SUITE(subject)

BOOST_AUTO_TEST_CASE(the_macro_registers_names_and_tags_without_running_the_factory) {
  const auto& cases = registered_cases();
  BOOST_TEST(cases.at(0).name == "macro/plain");
  BOOST_TEST(cases.at(1).tags == (Names{"heavy", "slow"}));
}

BOOST_AUTO_TEST_CASE(slots_are_parameters_then_buffers_then_inputs) {
  const auto subject = subject_of(
      [] {
        nn::BatchNorm1d norm(3);
        norm->bias.set_requires_grad(false);
        return layer(norm, torch::randn({4, 3}));
      },
      {.float64 = true});
  BOOST_TEST(slot_names(*subject) ==
             (Names{"weight", "bias", "running_mean", "running_var", "num_batches_tracked", "input0"}));
  const auto slots = subject->slots();
  BOOST_CHECK(slots[0].role == Role::parameter && slots[1].role == Role::frozen);
  BOOST_CHECK(slots[2].role == Role::buffer && slots[5].role == Role::input);
  BOOST_CHECK(slots[2].dtype == Dtype::float64 && slots[4].dtype == Dtype::integer);
}

BOOST_AUTO_TEST_CASE(forward_and_backward_give_the_values_of_the_formula) {
  const auto subject = subject_of([] { return layer(nn::Linear(2, 1), torch::tensor({{3.0F, 4.0F}})); });
  subject->write(0, 0, Values{1, 2}, Route::in_place);
  subject->write(1, 0, Values{0.5}, Route::raw);
  BOOST_TEST(output(*subject) == Values{11.5});
  subject->backward(std::vector<Values>{{2}}, {});
  BOOST_TEST(gradient(*subject, "weight") == (Values{6, 8}));
  BOOST_TEST(gradient(*subject, "input0") == (Values{2, 4}));
  forward_and_backward(*subject, {}, {.accumulate = true});
  BOOST_TEST(gradient(*subject, "input0") == (Values{3, 6}));
  subject->forward({});
  subject->backward(std::vector<Values>{{}}, {});
  BOOST_TEST(!subject->has_gradient(0));
  BOOST_CHECK_THROW(subject->write(0, 1, Values{1, 2}, Route::raw), LayerError);
}

BOOST_AUTO_TEST_CASE(only_an_in_place_write_moves_the_version_counter) {
  Tensor weight;
  const auto subject = subject_of([&] {
    const nn::Linear dense(1, 1);
    weight = dense->weight;
    return layer(dense, torch::ones({1}));
  });
  const auto version = weight._version();
  subject->write(0, 0, Values{2}, Route::raw);
  BOOST_TEST(weight._version() == version);
  subject->write(0, 0, Values{3}, Route::in_place);
  BOOST_TEST(weight._version() > version);
}

BOOST_AUTO_TEST_CASE(a_layer_seed_changes_the_layer_and_keeps_the_inputs) {
  const auto first = subject_of(linear, {.seed = 1});
  const auto mixed = subject_of(linear, {.seed = 1, .layer_seed = 2});
  BOOST_TEST(read(*mixed, "input0") == read(*first, "input0"));
  BOOST_TEST(read(*mixed, "weight") == read(*subject_of(linear, {.seed = 2}), "weight"));
  BOOST_TEST(read(*mixed, "weight") != read(*first, "weight"));
}

BOOST_AUTO_TEST_CASE(nested_inputs_and_outputs_are_named_and_other_arguments_pass) {
  const auto subject = subject_of([] {
    const auto body = [](const std::vector<Tensor>& parts, int factor, const Tensor& mask,
                         const Tensor& ids) {
      return std::tuple(parts[0] * factor,
                        std::map<std::string, Tensor>{{"ids", ids}, {"masked", parts[1] * mask}});
    };
    return function(body, std::vector{torch::ones({1}), torch::ones({2})}, 3, torch::ones({2}),
                    torch::arange(2))
        .constant(2);
  });
  BOOST_TEST(slot_names(*subject) == (Names{"input0[0]", "input0[1]", "input2", "input3"}));
  BOOST_CHECK(subject->slots()[2].role == Role::constant && subject->slots()[3].role == Role::constant);
  const auto outputs = subject->forward({}).outputs;
  BOOST_TEST(outputs.at(0).values == Values{3});
  BOOST_TEST((outputs.at(1).name == "output[1].ids" && !outputs[1].claims_gradient));
  BOOST_TEST((outputs.at(2).name == "output[1].masked" && outputs[2].claims_gradient));
  BOOST_TEST(!subject->mode().has_value());
}

BOOST_AUTO_TEST_CASE(a_layer_that_overwrites_its_input_gets_a_copy_and_is_noticed) {
  const auto subject =
      subject_of([] { return layer(nn::ReLU(nn::ReLUOptions(true)), torch::tensor({-1.0F, 2.0F})); });
  BOOST_TEST(subject->forward({.watch_inputs = true}).overwritten == Names{"input0"});
  BOOST_TEST(read(*subject, "input0") == (Values{-1, 2}));
  BOOST_TEST(subject_of(linear)->forward({.watch_inputs = true}).overwritten.empty());
}

BOOST_AUTO_TEST_CASE(layouts_change_strides_and_not_values) {
  Shape input_strides;
  Shape upstream_strides;
  const auto subject = subject_of([&] {
    const auto body = [&](const Tensor& input) {
      input_strides = input.strides().vec();
      auto result = input * input;
      result.register_hook([&](const Tensor& upstream) { upstream_strides = upstream.strides().vec(); });
      return result;
    };
    return function(body, torch::arange(6.0).view({2, 3}));
  });
  const std::map<Layout, Shape> strides{
      {Layout::contiguous, {3, 1}}, {Layout::permuted, {1, 2}}, {Layout::strided, {2, 4}}};
  for (const auto& [layout, expected] : strides) {
    forward_and_backward(*subject, {.inputs = layout}, {.upstream = layout});
    BOOST_TEST(input_strides == expected);
    BOOST_TEST(upstream_strides == expected);
    BOOST_TEST(gradient(*subject, "input0") == (Values{0, 2, 4, 6, 8, 10}));
  }
  forward_and_backward(*subject, {}, {.upstream = Layout::broadcast});
  BOOST_TEST(upstream_strides == (Shape{0, 0}));
}

BOOST_AUTO_TEST_CASE(going_back_to_the_mode_as_built_restores_each_flag) {
  nn::Dropout frozen{nullptr};
  const auto subject = subject_of([&] {
    frozen = nn::Dropout();
    frozen->eval();
    return layer(nn::Sequential(frozen, nn::Tanh()), torch::ones({8}));
  });
  subject->forward({.mode = Mode::eval});
  BOOST_CHECK(subject->mode() == Mode::eval);
  subject->forward({.mode = Mode::train});
  BOOST_CHECK(subject->mode() == Mode::train);
  BOOST_TEST(!frozen->is_training());
}

BOOST_AUTO_TEST_CASE(ties_share_a_slot_and_sum_their_gradients) {
  for (const bool by_set_data : {false, true}) {
    const auto tied = [&] {
      const auto set_up = [&](Custom& self) {
        self.first = self.register_parameter("a", torch::full({1}, 3.0));
        self.second = self.register_parameter("b", by_set_data ? torch::ones({1}) : self.first);
        if (by_set_data) self.second.set_data(self.first);
      };
      return layer(Custom(set_up, [](Custom& self, const Tensor& x) { return self.first * self.second * x; }),
                   torch::ones({1}));
    };
    const auto subject = subject_of(tied, {.float64 = true});
    BOOST_TEST(slot_names(*subject) == (Names{"a", "input0"}));
    BOOST_TEST(subject->slots()[0].aliases == Names{"b"});
    subject->write(0, 0, Values{5}, Route::in_place);
    forward_and_backward(*subject);
    BOOST_TEST(gradient(*subject, "a") == Values{10});
  }
}

BOOST_AUTO_TEST_CASE(a_sparse_gradient_reads_as_dense_and_the_padding_row_is_held) {
  const auto subject = subject_of([] {
    return layer(nn::Embedding(nn::EmbeddingOptions(3, 2).padding_idx(-2).sparse(true)),
                 torch::tensor({2, 1, 2}));
  });
  forward_and_backward(*subject);
  BOOST_TEST(gradient(*subject, "weight") == (Values{0, 0, 0, 0, 2, 2}));
  BOOST_TEST((subject->slots()[0].held.begin == 2 && subject->slots()[0].held.end == 4));
}

BOOST_AUTO_TEST_CASE(a_complex_tensor_has_a_last_axis_of_two) {
  const auto subject = subject_of(
      [] {
        return function([](const Tensor& z) { return (z * z).conj(); },
                        torch::complex(torch::ones({1}), torch::ones({1}) * 2));
      },
      {.float64 = true});
  BOOST_TEST(subject->slots()[0].shape == (Shape{1, 2}));
  BOOST_TEST(output(*subject) == (Values{-3, -4}));
  subject->backward(std::vector<Values>{{1, 0}}, {});
  BOOST_TEST(gradient(*subject, "input0") == (Values{2, -4}));
}

BOOST_AUTO_TEST_CASE(writes_round_to_sixteen_bit_types) {
  for (const auto& [type, dtype] :
       {std::pair(torch::kHalf, Dtype::float16), {torch::kBFloat16, Dtype::bfloat16}}) {
    const auto subject = subject_of([&] { return layer(nn::Identity(), torch::ones({1}, type)); });
    subject->write(0, 0, Values{0.1}, Route::raw);
    BOOST_CHECK(subject->slots()[0].dtype == dtype);
    BOOST_TEST(output(*subject) == Values{round_to(dtype, 0.1)});
  }
}

BOOST_AUTO_TEST_CASE(an_index_follows_its_name_to_a_replaced_submodule) {
  const auto subject = subject_of([] {
    const auto body = [](Custom& self, const Tensor& x) {
      nn::init::constant_(self.replace_module("inner", nn::Linear(1, 1))->weight, 7);
      return x;
    };
    return layer(Custom([](Custom& self) { self.register_module("inner", nn::Linear(1, 1)); }, body),
                 torch::ones({1}));
  });
  subject->forward({});
  Values weight(1);
  subject->read(0, 0, weight);
  BOOST_TEST(weight == Values{7});
}

BOOST_AUTO_TEST_CASE(lazy_tensors_become_slots_at_the_first_forward) {
  const auto subject =
      subject_of([] { return layer(LazyLinear(2), torch::randn({4, 3})); }, {.float64 = true});
  BOOST_TEST(slot_names(*subject) == Names{"input0"});
  subject->forward({});
  BOOST_TEST(slot_of(*subject, "weight").shape == (Shape{2, 3}));
  BOOST_CHECK(slot_of(*subject, "weight").dtype == Dtype::float64);
}

BOOST_AUTO_TEST_CASE(declarations_reach_the_harness) {
  int flushes = 0;
  const auto subject = subject_of(
      [&] {
        return layer(nn::Linear(3, 2), torch::randn({4, 3}))
            .example(torch::randn({5, 3}))
            .flush([&](nn::LinearImpl&) { ++flushes; })
            .surrogate("straight through", {"weight"})
            .known_failure("clone", "shares", {"cpu"})
            .writes_inputs()
            .allocation_budget(64);
      },
      {.example = 1});
  const auto declared = subject->declarations();
  BOOST_TEST(
      (declared.examples == 2 && declared.flush && declared.writes_inputs && !declared.writes_parameters));
  BOOST_TEST((declared.allocation_budget == 64 && declared.surrogate->tensors == Names{"weight"}));
  BOOST_TEST(declared.known_failures.at(0).engines == Names{"cpu"});
  BOOST_TEST(slot_of(*subject, "input0").shape == (Shape{5, 3}));
  BOOST_TEST(subject->layer_classes() == Names{"torch::nn::LinearImpl"});
  subject->flush_caches();
  BOOST_TEST(flushes == 1);
}

BOOST_AUTO_TEST_CASE(mistakes_in_a_case_are_named) {
  BOOST_CHECK_EXCEPTION(subject_of([] { return layer(nn::Tanh(), torch::ones({1})).constant(1); }),
                        LayerError, says(".constant(1) names no input"));
  BOOST_CHECK_EXCEPTION(subject_of([] { return layer(nn::Linear(nullptr), torch::ones({1})); }), LayerError,
                        says("null module"));
  const nn::Tanh shared;
  const auto reusing = case_of([&] { return layer(shared, torch::ones({1})); });
  reusing.build({});
  BOOST_CHECK_EXCEPTION(reusing.build({}), LayerError, says("same module twice"));
  BOOST_CHECK_EXCEPTION(subject_of(linear, {.engine = "tpu"}), Unsupported, says("\"tpu\""));
}

BOOST_AUTO_TEST_CASE(what_the_layer_throws_has_no_stack_trace) {
  const auto subject = subject_of([] { return layer(nn::Linear(3, 2), torch::ones({1, 5})); });
  BOOST_CHECK_EXCEPTION(subject->forward({}), std::runtime_error, [](const std::exception& error) {
    return std::string(error.what()) == "mat1 and mat2 shapes cannot be multiplied (1x5 and 3x2)";
  });
}

BOOST_AUTO_TEST_SUITE_END()
