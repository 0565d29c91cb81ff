// Trains one classifier on all three engines, prints the results side by side, and exits 1 unless they agree.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <iostream>
#include <numeric>

#include "engines/bridge/bridge.h"
#include "training.h"

namespace {

constexpr std::array engines{"reference", "cpu", "vulkan"};
using Outcomes = std::array<Outcome, engines.size()>;

/// Training amplifies rounding, so engines that are both right drift apart in the end. For one epoch their
/// losses must match closely, which a wrong gradient would not survive;
/// after that only their test errors must.
constexpr std::size_t early_batches = 400;
constexpr double early_loss_gap = 1e-4;
constexpr double test_error_gap = 0.02;
/// Guessing gets 90% wrong.
constexpr double worst_trained_error = 0.7;
constexpr std::size_t batches_to_learn = 30;

void print_table(const Outcomes& outcomes) {
  const auto print_row = [&](const std::string& title, auto cell) {
    std::cout << std::format("{:<20}", title);
    for (std::size_t engine = 0; engine < engines.size(); ++engine)
      std::cout << std::format("{:>12}", cell(engine));
    std::cout << '\n';
  };
  print_row("mean loss of batches", [](std::size_t engine) { return engines[engine]; });
  const std::size_t batches = outcomes[0].losses.size();
  const std::size_t run = (batches + 9) / 10;
  for (std::size_t begin = 0; begin < batches; begin += run) {
    const std::size_t end = std::min(begin + run, batches);
    print_row(std::format("{} to {}", begin + 1, end), [&](std::size_t engine) {
      const auto losses = outcomes[engine].losses.begin();
      return std::format("{:.6f}", std::accumulate(losses + begin, losses + end, 0.0) / (end - begin));
    });
  }
  print_row("test error",
            [&](std::size_t engine) { return std::format("{:.2f}%", 100 * outcomes[engine].test_error); });
  print_row("weights changed",
            [&](std::size_t engine) { return outcomes[engine].weights_changed ? "yes" : "no"; });
}

/// Empty if nothing is wrong. The comparisons are written so that NaN fails them.
std::string objection(const Outcome& outcome, const Outcome& reference) {
  const std::size_t batches = outcome.losses.size();
  for (std::size_t batch = 0; batch < std::min(batches, early_batches); ++batch) {
    if (!(std::abs(outcome.losses[batch] - reference.losses[batch]) <= early_loss_gap)) {
      return std::format("the loss of batch {} differs from the reference's", batch + 1);
    }
  }
  if (std::abs(outcome.test_error - reference.test_error) > test_error_gap)
    return "the test error differs from the reference's";
  if (batches >= batches_to_learn && outcome.test_error > worst_trained_error)
    return "the model is little better than chance";
  if (outcome.weights_changed != (batches > 0))
    return "the weights must change if, and only if, a batch was run";
  return "";
}

}  // namespace

int main(int argc, char** argv) try {
  std::string data = DEFAULT_DATA;
  std::int64_t batches = 400;
  std::int64_t test_images = 10'000;
  std::uint64_t seed = 0;
  CLI::App app("Trains an RNN on Fashion-MNIST on the reference, cpu and vulkan engines.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", data, "The folder of the four gzipped IDX files");
  app.add_option("--batches", batches, "Of 150 images; 400 make one epoch")->check(CLI::NonNegativeNumber);
  app.add_option("--test-images", test_images, "How many to test on")->check(CLI::PositiveNumber);
  app.add_option("--seed", seed, "For the first weights and the order of the images");
  CLI11_PARSE(app, argc, argv);

  const LabelledImages training = read_images(data, "train");
  const LabelledImages all_test = read_images(data, "t10k");
  const LabelledImages test{all_test.images.slice(0, 0, test_images),
                            all_test.labels.slice(0, 0, test_images)};
  Outcomes outcomes;
  for (std::size_t engine = 0; engine < engines.size(); ++engine) {
    const torch::Device device = gradgate::bridge::device_of(engines[engine]).value_or(torch::kCPU);
    outcomes[engine] = train(device, training, test, batches, seed);
  }
  print_table(outcomes);

  int status = 0;
  for (std::size_t engine = 0; engine < engines.size(); ++engine) {
    if (const std::string wrong = objection(outcomes[engine], outcomes[0]); !wrong.empty()) {
      std::cerr << std::format("{}: {}\n", engines[engine], wrong);
      status = 1;
    }
  }
  for (const auto& [name, calls] : gradgate::bridge::take_fallbacks()) {
    std::cerr << std::format("{} fell back to LibTorch {} times\n", name, calls);
    status = 1;
  }
  return status;
} catch (const std::exception& error) {
  std::cerr << "train_fashion_mnist: " << error.what() << '\n';
  return 2;
}
