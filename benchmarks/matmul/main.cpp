// Times each engine's matmul beside its peer, and prints one line of JSON for each row.
#include <torch/torch.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <functional>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>

#include "benchmark_matmul_shaders.h"
#include "engines/bridge/bridge.h"
#include "engines/vulkan/device.h"

namespace {

using namespace gradgate;
using torch::Tensor;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Race {
  double ours = std::numeric_limits<double>::infinity();
  double peer = std::numeric_limits<double>::infinity();
};

/// The best time of each. They take turns, so that a busy machine slows both alike.
Race race(int rounds, const std::function<void()>& ours, const std::function<void()>& peer) {
  Race best;
  for (int round = 0; round < rounds; ++round) {
    best.ours = std::min(best.ours, seconds_of(ours));
    best.peer = std::min(best.peer, seconds_of(peer));
  }
  return best;
}

/// A fast wrong product must not count.
void require_product(const Tensor& product, const Tensor& left, const Tensor& right) {
  TORCH_CHECK(product.cpu().allclose(left.mm(right), 1e-4, 1e-3), "a product is wrong");
}

std::string rates(const Race& times, double products) {
  return std::format("{:.1f} against {:.1f} GFLOP/s", 2e-9 * products / times.ours,
                     2e-9 * products / times.peer);
}

void print_row(const std::string& work, const std::string& measured, const std::string& target, bool met) {
  std::cout << nlohmann::ordered_json{{"work", work},
                                      {"measured", measured},
                                      {"target", target},
                                      {"met", met}}
            << '\n'
            << std::flush;
}

void measure_cpu(std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  const torch::Device device = *bridge::device_of("cpu");
  const Tensor left = torch::randn({rows, depth}), right = torch::randn({depth, columns});
  const Tensor our_left = left.to(device), our_right = right.to(device);
  require_product(our_left.mm(our_right), left, right);
  const Race times = race(100, [&] { our_left.mm(our_right); }, [&] { left.mm(right); });
  const double share = times.peer / times.ours;
  print_row(std::format("cpu matmul, {}×{}×{} with cached panels", rows, depth, columns),
            std::format("{:.0f}% of LibTorch's ({})", 100 * share, rates(times, rows * depth * columns)),
            "at least 70% of LibTorch's, on one thread each", share >= 0.7);
}

std::span<std::byte> bytes_of(const Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

void measure_vulkan(std::uint32_t side) {
  const Tensor left = torch::randn({side, side}), right = torch::randn({side, side});
  const torch::Device engine = *bridge::device_of("vulkan");
  const Tensor our_left = left.to(engine), our_right = right.to(engine);
  require_product(our_left.mm(our_right), left, right);

  vulkan::Device device;
  vulkan::PipelineSpec spec{.spirv = naive_spirv, .constants = {{0, side}}};
  std::vector<vulkan::Binding> buffers;
  for (std::uint32_t number = 0; number < 3; ++number) {
    spec.bindings[{0, number}] = vulkan::Descriptor::storage;
    buffers.push_back({device.allocate(left.nbytes())});
  }
  const auto naive = device.compile(spec);
  device.upload(buffers[1].buffer, 0, bytes_of(left));
  device.upload(buffers[2].buffer, 0, bytes_of(right));
  const auto run_naive = [&] {
    device.dispatch(naive, buffers, {}, {side / 16, side / 8, 1});
    device.finish();
  };
  // Reading one element waits for the whole product.
  const Race times = race(3, [&] { our_left.mm(our_right)[0][0].item(); }, run_naive);
  const Tensor naive_product = torch::empty_like(left);
  device.download(buffers[0].buffer, 0, bytes_of(naive_product));
  require_product(naive_product, left, right);

  const double factor = times.peer / times.ours;
  print_row(std::format("vulkan matmul, {0}×{0}×{0} on {1}", side, device.description().device),
            std::format("{:.1f} times a naive shader ({})", factor, rates(times, std::pow(side, 3))),
            "at least 3 times a naive shader on the same device", factor >= 3);
}

}  // namespace

int main() try {
  torch::set_num_threads(1);
  torch::manual_seed(0);
  measure_cpu(512, 512, 512);
  measure_cpu(64, 1024, 1024);
  measure_vulkan(1024);
} catch (const std::exception& error) {
  std::cerr << "benchmark_matmul: " << error.what() << '\n';
  return 2;
}
