// LibTorch's default random generators.
#pragma once

#include <torch/types.h>

#include <cstdint>
#include <vector>

namespace gradgate::libtorch {

/// Those of the CPU and of one device, lent out: when this dies they are as they were before.
class LentGenerators {
 public:
  using States = std::vector<torch::Tensor>;

  LentGenerators(torch::Device device, std::uint64_t seed);
  /// Goes on from where an earlier loan ended.
  LentGenerators(torch::Device device, const States& states);
  LentGenerators(const LentGenerators&) = delete;
  LentGenerators& operator=(const LentGenerators&) = delete;
  ~LentGenerators();

  States states() const;

 private:
  explicit LentGenerators(torch::Device device);
  void restore(const States& states);

  std::vector<at::Generator> generators_;
  States before_;
};

}  // namespace gradgate::libtorch
