#include "comparison.h"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <format>

#include "engines/bridge/bridge.h"

void on_each_engine(const std::function<void(torch::Device)>& test) {
  std::vector<std::string> engines{"cpu"};
#ifdef GRADGATE_VULKAN
  engines.emplace_back("vulkan");
#endif
  for (const std::string& engine : engines) {
    BOOST_TEST_CONTEXT("on the " << engine << " engine") {
      const torch::Device device = *gradgate::bridge::device_of(engine);
      torch::manual_seed(0);
      test(device);
      for (const auto& [name, calls] : gradgate::bridge::take_fallbacks()) BOOST_ERROR(name << " fell back");
    }
  }
}

/// Engines stay open until the process ends. Closing them lets a leak check see what they fail to free.
struct CloseEngines {
  void teardown() { on_each_engine(gradgate::bridge::reset); }
};
BOOST_TEST_GLOBAL_FIXTURE(CloseEngines);

Tensor widened(const Tensor& tensor) {
  const Tensor on_host = tensor.detach().cpu();
  return on_host.is_floating_point() ? on_host.to(torch::kDouble) : on_host;
}

std::string difference(const Tensor& actual, const Tensor& expected, double relative, double absolute) {
  const Tensor got = widened(actual), wanted = widened(expected);
  if (got.sizes() != wanted.sizes() || got.scalar_type() != wanted.scalar_type()) {
    return c10::str(got.scalar_type(), got.sizes(), " is not ", wanted.scalar_type(), wanted.sizes());
  }
  const Tensor close =
      got.is_floating_point() ? torch::isclose(got, wanted, relative, absolute, true) : got == wanted;
  if (close.all().item<bool>()) return "";
  const auto first = (~close).flatten().nonzero()[0].item<std::int64_t>();
  return c10::str("element ", first, " of ", got.sizes(),
                  std::format(" is {}, not {}", got.flatten()[first].item<double>(),
                              wanted.flatten()[first].item<double>()));
}
