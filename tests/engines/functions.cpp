// The elementary functions against float64, over the whole range of float32.
#include <boost/test/unit_test.hpp>
#include <limits>

#include "comparison.h"

namespace {

constexpr double smallest_normal = std::numeric_limits<float>::min();
/// Vulkan allows a division 2.5 units in the last place, and some formulas have two.
constexpr double few_units = 6 * float_epsilon;

Tensor special_values() {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return torch::tensor(
      {0.0f, -0.0f, 1.0f, -1.0f, 0.5f, -0.5f, 2.0f, -2.0f, 2.5f, 3.0f, -3.0f, infinity, -infinity, NAN});
}

Tensor whole_range() {
  const Tensor magnitudes = torch::logspace(-37, 38, 3001);
  return torch::cat(
      {magnitudes, -magnitudes, torch::randn({4000}), torch::randn({4000}) * 30, special_values()});
}

/// The float64 result, overflowing where float32 does. Denormal results may be flushed.
void check(const char* name, const Tensor& actual, const Tensor& exact, double relative = few_units) {
  const std::string wrong = difference(actual, exact.to(torch::kFloat), relative, 4 * smallest_normal);
  BOOST_TEST(wrong.empty(), name << ": " << wrong);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(functions)

BOOST_AUTO_TEST_CASE(unary_functions_are_right_to_a_few_units_in_the_last_place) {
  const std::vector<std::pair<const char*, Tensor (*)(const Tensor&)>> functions{
      {"floor", torch::floor}, {"ceil", torch::ceil}, {"round", torch::round}, {"trunc", torch::trunc},
      {"sqrt", torch::sqrt},   {"exp", torch::exp},   {"expm1", torch::expm1}, {"log", torch::log},
      {"log1p", torch::log1p}, {"sin", torch::sin},   {"cos", torch::cos},     {"tanh", torch::tanh},
      {"erf", torch::erf},     {"erfc", torch::erfc}, {"atan", torch::atan},   {"sigmoid", torch::sigmoid},
      {"asin", torch::asin},   {"acos", torch::acos}, {"tan", torch::tan},     {"atanh", torch::atanh},
      {"log2", torch::log2},   {"exp2", torch::exp2}, {"rsqrt", torch::rsqrt}};
  on_each_engine([&](torch::Device device) {
    const Tensor x = whole_range();
    for (const auto& [name, function] : functions) check(name, function(x.to(device)), function(widened(x)));
  });
}

BOOST_AUTO_TEST_CASE(binary_functions_are_right_at_every_pair_of_special_values) {
  const std::vector<std::pair<const char*, Tensor (*)(const Tensor&, const Tensor&)>> functions{
      {"div", torch::div},
      {"pow", torch::pow},
      {"atan2", torch::atan2},
      {"fmod", torch::fmod},
      {"copysign", torch::copysign},
      {"fmax", torch::fmax},
      {"remainder", torch::remainder}};
  on_each_engine([&](torch::Device device) {
    const Tensor b = torch::cat({special_values(), torch::randn({50}) * 2});
    const Tensor a = torch::cat({b, torch::logspace(-4, 4, 41)}).unsqueeze(1);
    for (const auto& [name, function] : functions) {
      check(name, function(a.to(device), b.to(device)), function(widened(a), widened(b)));
    }
  });
}

BOOST_AUTO_TEST_SUITE_END()
