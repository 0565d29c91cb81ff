// Trains a two-layer RNN that reads an image row by row.
#pragma once

#include <cstdint>
#include <vector>

#include "fashion_mnist.h"

inline constexpr std::int64_t batch_size = 150;

struct Outcome {
  std::vector<double> losses;  ///< One for each batch.
  double test_error = 0;       ///< The share of images that it gets wrong.
  bool weights_changed = false;
};

/// The same seed gives the same first weights and the same batches on every device.
Outcome train(torch::Device device, const LabelledImages& training, const LabelledImages& test,
              std::int64_t batches, std::uint64_t seed);
