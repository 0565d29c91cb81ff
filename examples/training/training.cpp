#include "training.h"

namespace {

constexpr std::int64_t width = 128;
/// At 1e-3 this RNN trains chaotically: even two runs of LibTorch that start one rounding apart have
/// unrelated losses within 160 batches, so no engine could be compared with it.
constexpr double learning_rate = 3e-4;
constexpr double pixel_mean = 73;
constexpr double pixel_deviation = 90;

struct Classifier : torch::nn::Module {
  torch::nn::RNN rnn =
      register_module("rnn", torch::nn::RNN(torch::nn::RNNOptions(image_side, width).num_layers(2)));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(width, classes));

  torch::Tensor forward(const torch::Tensor& images) {
    const torch::Tensor rows = (images.transpose(0, 1) - pixel_mean) / pixel_deviation;
    return head(std::get<1>(rnn(rows))[-1]);
  }
};

torch::Tensor weights_of(const Classifier& model) {
  return torch::nn::utils::parameters_to_vector(model.parameters()).detach().cpu();
}

double error_rate(Classifier& model, const LabelledImages& test, torch::Device device) {
  const torch::NoGradGuard no_grad;
  std::vector<torch::Tensor> guesses;
  for (const torch::Tensor& images : test.images.split(batch_size)) {
    guesses.push_back(model.forward(images.to(device)).argmax(1));
  }
  return (torch::cat(guesses).cpu() != test.labels).to(torch::kDouble).mean().item<double>();
}

}  // namespace

Outcome train(torch::Device device, const LabelledImages& training, const LabelledImages& test,
              std::int64_t batches, std::uint64_t seed) {
  torch::manual_seed(seed);
  Classifier model;
  const torch::Tensor first_weights = weights_of(model);
  model.to(device);
  torch::optim::Adam optimiser(model.parameters(), learning_rate);

  Outcome outcome;
  std::vector<torch::Tensor> epoch;
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    if (epoch.empty()) epoch = torch::randperm(training.labels.size(0)).split(batch_size);
    const torch::Tensor images = training.images.index({epoch.back()}).to(device);
    const torch::Tensor labels = training.labels.index({epoch.back()}).to(device, torch::kLong);
    epoch.pop_back();
    optimiser.zero_grad();
    const torch::Tensor loss = torch::cross_entropy_loss(model.forward(images), labels);
    loss.backward();
    optimiser.step();
    outcome.losses.push_back(loss.item<double>());
  }
  outcome.test_error = error_rate(model, test, device);
  outcome.weights_changed = !weights_of(model).equal(first_weights);
  return outcome;
}
