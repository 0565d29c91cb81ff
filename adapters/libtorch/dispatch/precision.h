// Makes float32 mean float32. LibTorch may otherwise round its operands to TF32 or bfloat16.
#pragma once

#include <memory>

namespace gradgate::libtorch {

/// When this dies, every setting reads as it did before.
class FullFloat32 {
 public:
  explicit FullFloat32(bool on_device);
  FullFloat32(const FullFloat32&) = delete;
  FullFloat32& operator=(const FullFloat32&) = delete;
  ~FullFloat32();

 private:
  struct Settings;
  std::unique_ptr<Settings> before_;  ///< Null where nothing had to change.
};

}  // namespace gradgate::libtorch
