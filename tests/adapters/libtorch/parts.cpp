#include "adapters/libtorch/parts/cases.h"
#include "runner/runner.h"
#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;
using Names = std::vector<std::string>;
namespace nn = torch::nn;

namespace {

struct Tripling : torch::autograd::Function<Tripling> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& x, double slope) {
    context->saved_data["slope"] = slope;
    return x * 3;
  }
  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      std::vector<Tensor> upstream) {
    return {upstream[0] * context->saved_data["slope"].toDouble(), {}};
  }
};

/// Takes a block's number, its hidden values and its last layer.
using Ending = std::function<Tensor(int, Tensor, nn::Linear&)>;

struct Residual : nn::Module {
  explicit Residual(Ending ending) : ending(std::move(ending)) {
    register_module("embed", embed);
    register_module("norm", norm);
    for (int i = 0; i < 3; ++i) {
      up.push_back(register_module("up" + std::to_string(i), nn::Linear(3, 4)));
      down.push_back(register_module("down" + std::to_string(i), nn::Linear(4, 3)));
    }
  }
  Tensor forward(const Tensor& ids) {
    Tensor x = torch::dropout(norm(embed(ids)), 0.2, is_training());
    for (int i = 0; i < 3; ++i) x = x + ending(i, up[i](x.view({-1, 3})).tanh(), down[i]);
    return x;
  }

  Ending ending;
  nn::Embedding embed{nn::EmbeddingOptions(5, 3).padding_idx(0)};
  nn::BatchNorm1d norm{3};
  std::vector<nn::Linear> up;
  std::vector<nn::Linear> down;
};

std::vector<Case> parts_of(const Ending& ending) {
  std::vector<Case> parts;
  gradgate_add_parts(case_of([ending] { return layer(Residual(ending), torch::arange(5)); }), parts);
  return parts;
}

Names failing(const std::vector<Case>& parts, const Names& contracts = {"gradient"}) {
  Names names;
  for (const Case& part : parts) {
    Runner runner;
    for (const std::string& contract : contracts) {
      const Status status = runner.run(part, host_engine, contract, {}).status;
      if (status != Status::pass && (status != Status::skipped || contract == "gradient"))
        names.push_back(part.name + (contract == "gradient" ? "" : " " + contract));
    }
  }
  return names;
}

Tensor plain(int /*block*/, const Tensor& hidden, nn::Linear& down) { return down(hidden); }

}  // namespace

BOOST_AUTO_TEST_SUITE(parts)

BOOST_AUTO_TEST_CASE(each_distinct_part_of_a_healthy_model_is_a_case_that_passes) {
  const auto parts = parts_of(plain);
  Names names;
  for (const Case& part : parts) names.push_back(part.name);
  BOOST_TEST(names == (Names{"test/embed", "test/norm", "test/up0", "test/down0", "test/down2"}),
             boost::test_tools::per_element());
  BOOST_TEST(failing(parts, default_contracts({})) == Names(), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_part_has_its_own_tensors_and_the_inputs_that_it_gets_in_the_model) {
  const auto parts = parts_of(plain);
  const auto embed = parts.at(0).build({});
  const auto norm = parts.at(1).build({});
  BOOST_TEST(slot_names(*embed) == Names{"embed.weight"}, boost::test_tools::per_element());
  BOOST_TEST(distance(read(*norm, "input0"), output(*embed)) == 0);
}

BOOST_AUTO_TEST_CASE(only_the_part_with_the_wrong_backward_fails) {
  const Names names = failing(parts_of([](int block, const Tensor& hidden, nn::Linear& down) {
    return down(Tripling::apply(hidden, block == 1 ? 3.1 : 3.0));
  }));
  BOOST_TEST_REQUIRE(names.size() == 1U);
  BOOST_TEST((names[0].starts_with("test/up1+") && names[0].ends_with("TriplingBackward")), names[0]);
}

BOOST_AUTO_TEST_CASE(a_gradient_that_is_lost_between_two_submodules_is_still_blamed) {
  const Ending detached = [](int block, const Tensor& hidden, nn::Linear& down) {
    return down(block == 1 ? hidden.detach() : hidden);
  };
  const Ending copied = [](int block, const Tensor& hidden, nn::Linear& down) {
    const Tensor copy = torch::empty(hidden.sizes(), hidden.options());
    std::memcpy(copy.data_ptr(), hidden.data_ptr(), hidden.nbytes());
    return down(block == 1 ? copy : hidden);
  };
  for (const Ending& ending : {detached, copied})
    BOOST_TEST(failing(parts_of(ending)) == Names{"test/up1+down1"}, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_single_layer_or_a_model_that_throws_or_changes_its_path_stays_whole) {
  std::vector<Case> parts;
  gradgate_add_parts(case_of(linear), parts);
  BOOST_TEST(parts.empty());
  BOOST_TEST(parts_of([](int, const Tensor& hidden, nn::Linear&) { return hidden; }).empty());
  BOOST_TEST(parts_of([calls = 0](int, const Tensor& hidden, nn::Linear& down) mutable {
               return down(calls++ == 0 ? hidden.sin() : hidden);
             }).empty());
}

BOOST_AUTO_TEST_CASE(a_declaration_about_the_whole_model_keeps_the_whole_case) {
  std::vector<Case> parts;
  gradgate_add_parts(
      case_of([] { return layer(Residual(plain), torch::arange(5)).axes("batch -> batch _"); }), parts);
  BOOST_TEST(parts.size() == parts_of(plain).size() + 1);
  BOOST_TEST(parts.back().name == "test");
}

BOOST_AUTO_TEST_CASE(a_model_with_a_known_failure_is_not_cut) {
  std::vector<Case> parts;
  gradgate_add_parts(
      case_of([] { return layer(Residual(plain), torch::arange(5)).known_failure("gradient", "a test"); }),
      parts);
  BOOST_TEST(parts.empty());
}

BOOST_AUTO_TEST_SUITE_END()
