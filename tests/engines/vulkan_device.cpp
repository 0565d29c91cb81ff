#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <numeric>

#include "engines/vulkan/device.h"
#include "engines/vulkan/instance.h"
#include "engines/vulkan/stream.h"
#include "message.h"
#include "test_vulkan_device_shaders.h"

using namespace gradgate::vulkan;

namespace {

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// Runs value = 2 * value + 1 + 10 on the first words of a buffer.
struct Doubling {
  Device device;
  std::shared_ptr<Pipeline> pipeline =
      device.compile({.spirv = increment_spirv,
                      .bindings = {{{0, 2}, Descriptor::storage}, {{1, 0}, Descriptor::uniform}},
                      .push_bytes = 4,
                      .constants = {{3, 2}}});

  void run(const Binding& values, std::uint32_t count = 1) {
    const std::uint32_t step = 1, shift = 10;
    device.dispatch(pipeline, std::array{values, Binding{.contents = bytes_of(shift)}}, bytes_of(step),
                    {count, 1, 1});
  }

  std::uint32_t first_word(const std::shared_ptr<Buffer>& buffer) {
    std::uint32_t word = 0;
    device.download(buffer, 0, std::as_writable_bytes(std::span(&word, 1)));
    return word;
  }
};

const std::vector<Candidate> three_devices{
    {.name = "llvmpipe (LLVM 20)", .type = VK_PHYSICAL_DEVICE_TYPE_CPU},
    {.name = "Intel UHD 620", .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU},
    {.name = "GeForce RTX 4090", .type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU}};

}  // namespace

BOOST_FIXTURE_TEST_CASE(dependent_dispatches_run_in_order_across_batches, Doubling) {
  const auto buffer = device.allocate(4);
  std::uint32_t expected = 5;
  device.upload(buffer, 0, bytes_of(expected));
  for (int i = 0; i < 1100; ++i) {
    run({buffer});
    expected = 2 * expected + 11;
    // Doubling alone forgets its start within 32 steps.
    if (i % 20 == 0) device.upload(buffer, 0, bytes_of(expected = i));
  }
  BOOST_TEST(first_word(buffer) == expected);
}

BOOST_FIXTURE_TEST_CASE(transfers_larger_than_the_staging_buffer_arrive_whole, Doubling) {
  std::vector<std::uint32_t> sent(2'500'001);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<std::uint32_t> received(sent.size());
  const auto buffer = device.allocate(4 * sent.size() + 12);
  device.upload(buffer, 12, std::as_bytes(std::span(sent)));
  device.download(buffer, 12, std::as_writable_bytes(std::span(received)));
  BOOST_TEST((received == sent));
}

BOOST_FIXTURE_TEST_CASE(validation_objects_to_a_missing_barrier, Doubling,
                        *boost::unit_test::precondition([](auto) {
                          return std::getenv("GRADGATE_VULKAN_VALIDATION") != nullptr;
                        })) {
  const auto buffer = device.allocate(4);
  run({.buffer = buffer, .written = false});
  CHECK_SAYS(first_word(buffer), "SYNC-HAZARD-READ-AFTER-WRITE");
}

BOOST_FIXTURE_TEST_CASE(limits_are_refused_by_name_and_the_device_goes_on, Doubling) {
  CHECK_SAYS(device.allocate(std::uint64_t{1} << 46), "out of device memory");
  const auto buffer = device.allocate(1024);
  CHECK_SAYS(run({buffer}, device.limits().groups[0] + 1), "past the device's limit");
  CHECK_SAYS(run({.buffer = buffer, .offset = 512, .bytes = 1024}), "outside a buffer of 1024");
  device.upload(buffer, 0, bytes_of(1));
  run({buffer});
  BOOST_TEST(first_word(buffer) == 13);
}

BOOST_FIXTURE_TEST_CASE(a_binding_past_the_limit_is_refused, Doubling) {
  const std::vector<std::byte> contents(device.limits().uniform_bytes + 16);
  const std::array bindings{Binding{device.allocate(4)}, Binding{.contents = contents}};
  CHECK_SAYS(device.dispatch(pipeline, bindings, bytes_of(1), {1, 1, 1}), "past the binding limit");
}

BOOST_AUTO_TEST_CASE(a_lost_device_is_named_by_every_later_call) {
  const auto context = std::make_shared<Context>();
  context->api.vkQueueSubmit = [](VkQueue, std::uint32_t, const VkSubmitInfo*, VkFence) {
    return VK_ERROR_DEVICE_LOST;
  };
  Stream stream(context);
  const auto buffer = std::make_shared<Buffer>(context, 4, Placement::device);
  stream.upload(buffer, 0, bytes_of(1));
  CHECK_SAYS(stream.finish(), "device was lost");
  CHECK_SAYS(stream.upload(buffer, 0, bytes_of(1)), "device was lost");
}

BOOST_AUTO_TEST_CASE(a_real_gpu_is_preferred) {
  BOOST_TEST(choose(three_devices, "").name == "GeForce RTX 4090");
}

BOOST_AUTO_TEST_CASE(a_device_is_chosen_by_index_or_by_part_of_its_name) {
  BOOST_TEST(choose(three_devices, "1").name == "Intel UHD 620");
  BOOST_TEST(choose(three_devices, "LLVMPIPE").name == "llvmpipe (LLVM 20)");
  BOOST_TEST(choose(three_devices, "4090").name == "GeForce RTX 4090");
  CHECK_SAYS(choose(three_devices, "4"), "no Vulkan device matches \"4\". The devices are 0: llvmpipe");
  CHECK_SAYS(choose({}, ""), "no usable Vulkan driver");
}

BOOST_AUTO_TEST_CASE(an_unknown_device_makes_the_engine_unavailable) {
  setenv("GRADGATE_DEVICE", "no such card", 1);
  const std::string reason = describe().unavailable;
  unsetenv("GRADGATE_DEVICE");
  BOOST_TEST(reason.find("\"no such card\"") != std::string::npos);
  BOOST_TEST(describe().unavailable == "");
}
