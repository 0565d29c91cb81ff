// LibTorch's default random generators.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

namespace gradgate::libtorch {

/// Those of the CPU and of one device, lent out: when this dies they are as they were before.
class LentGenerators {
 public:
  /// The CPU's is taken apart, because Generator::get_state takes longer than a small layer's forward.
  struct State {
    at::mt19937 engine;
    std::optional<float> next_float_normal;
    std::optional<double> next_double_normal;
    at::Tensor of_device;
  };

  LentGenerators(c10::Device device, std::uint64_t seed);
  /// Goes on from where an earlier loan ended.
  LentGenerators(c10::Device device, const State& state);
  LentGenerators(const LentGenerators&) = delete;
  LentGenerators& operator=(const LentGenerators&) = delete;
  ~LentGenerators();

  State state() const;

 private:
  explicit LentGenerators(c10::Device device);
  void restore(const State& state);

  at::CPUGeneratorImpl& host_;
  at::Generator device_;  ///< Undefined for gradgate's own engines, which draw from the CPU's.
  State before_;
};

}  // namespace gradgate::libtorch
