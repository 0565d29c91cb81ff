#include <boost/test/unit_test.hpp>
#include <cstring>

#include "scale.h"

namespace gradgate::testing {
namespace {

/// Scale on a device whose addresses the host cannot follow: each is the true one with its top bit set.
struct OnDevice : ScalePlugin {
  static void* flipped(void* address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the point is a pointer that leads nowhere.
    return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 62);
  }

  static DLTensor far(Scale& layer, Scale::Matrix& values) {
    DLTensor tensor = layer.view(values);
    tensor.data = flipped(tensor.data);
    tensor.device = {kDLCUDA, 0};
    return tensor;
  }

  OnDevice() {
    listed.slots = [](void* layer, GradgateReply* reply) {
      reply->slot(reply, "weight", GRADGATE_PARAMETER, far(Scale::of(layer), Scale::of(layer).weight));
      reply->slot(reply, "x", GRADGATE_INPUT, far(Scale::of(layer), Scale::of(layer).x));
      return 0;
    };
    listed.forward = [](void* layer, const GradgatePass* pass, GradgateReply* reply) {
      const auto* x = static_cast<double*>(flipped(pass->inputs[0].data));
      Scale::Matrix y{};
      for (int i = 0; i < 6; ++i) y[i] = Scale::of(layer).weight[i] * x[i];
      reply->tensor(reply, "y", far(Scale::of(layer), y));
      return 0;
    };
    listed.backward = [](void* layer, const GradgatePass* pass, GradgateReply* reply) {
      auto* x = static_cast<double*>(flipped(pass->inputs[0].data));
      for (int i = 0; i < 6; ++i) x[i] *= Scale::at(pass->upstream[0], i);
      reply->tensor(reply, "weight", far(Scale::of(layer), Scale::of(layer).x));
      return 0;
    };
    listed.to_host = [](void*, const DLTensor* tensor, void* host, GradgateReply*) {
      std::memcpy(host, flipped(tensor->data), sizeof(Scale::Matrix));
      return 0;
    };
    listed.to_device = [](void*, const DLTensor* tensor, const void* host, GradgateReply*) {
      std::memcpy(flipped(tensor->data), host, sizeof(Scale::Matrix));
      return 0;
    };
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_plugin_on_a_device, OnDevice)

BOOST_AUTO_TEST_CASE(is_read_and_written_through_its_copies) {
  const auto subject = build();
  subject->write(0, 4, Values{-1, -2}, Route::in_place);
  subject->write(1, 0, Values{7}, Route::in_place);
  BOOST_TEST(subject->forward({}).outputs.at(0).values == (Values{7, 2, 4.5, 8, -2.5, -6}));
  subject->backward(std::vector<Values>{Values(6, 2)}, {.watch = true});
  Values gradient(6);
  subject->read_gradient(0, 0, gradient);
  BOOST_TEST(gradient == (Values{14, 2, 3, 4, 5, 6}));
  BOOST_TEST(subject->overwritten().at(0).name == "x");
  BOOST_TEST(subject->forward({}).outputs.at(0).values.at(0) == 7);
}

BOOST_AUTO_TEST_CASE(needs_both_copies) {
  listed.to_device = nullptr;
  BOOST_TEST(refusal([&] { load(); }).ends_with("to_host and to_device come as a pair, but one is NULL"));
  listed.to_host = nullptr;
  BOOST_TEST(refusal([&] { build(); }).ends_with("only kDLCPU (1) can be read"));
}

BOOST_AUTO_TEST_CASE(reports_a_copy_that_fails) {
  listed.to_device = [](void*, const DLTensor*, const void*, GradgateReply* reply) {
    return reply->fail(reply, 700, "illegal address");
  };
  BOOST_TEST(refusal([&] { build()->forward({}); }) == "to_device failed with code 700: illegal address");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
