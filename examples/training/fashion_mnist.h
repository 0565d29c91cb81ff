// Zalando Research's Fashion-MNIST, as gzipped IDX files.
#pragma once

#include <torch/torch.h>

#include <cstdint>
#include <filesystem>
#include <string>

inline constexpr std::int64_t image_side = 28;
inline constexpr std::int64_t classes = 10;

struct LabelledImages {
  torch::Tensor images;  ///< uint8, [count, 28, 28].
  torch::Tensor labels;  ///< uint8, [count].
};

/// `part` is "train" or "t10k". Throws std::runtime_error, naming the file, if one is missing or damaged.
LabelledImages read_images(const std::filesystem::path& folder, const std::string& part);
