#include "adapters/libtorch/dispatch/precision.h"

#include <ATen/Context.h>
#include <torch/version.h>

#include <algorithm>
#include <array>
#include <utility>

// LibTorch 2.9 added a setting for each backend and operation, beside the two old flags.
#define GRADGATE_HAS_FP32_PRECISION (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 209)

namespace gradgate::libtorch {
namespace {

#if GRADGATE_HAS_FP32_PRECISION
#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210
using Setting = std::pair<at::Float32Backend, at::Float32Op>;
using Precision = at::Float32Precision;
Setting setting(const char* backend, const char* op) { return {at::str2backend(backend), at::str2op(op)}; }
Precision precision(const char* name) { return at::str2precision(name); }
#else
using Setting = std::pair<std::string, std::string>;
using Precision = std::string;
Setting setting(const char* backend, const char* op) { return {backend, op}; }
Precision precision(const char* name) { return name; }
#endif

/// One that is "none" inherits from one listed before it. The host's three operations come last.
const std::array<Setting, 9>& every_setting() {
  static const std::array all{
      setting("generic", "all"),   setting("cuda", "all"),    setting("cuda", "matmul"),
      setting("cuda", "conv"),     setting("cuda", "rnn"),    setting("mkldnn", "all"),
      setting("mkldnn", "matmul"), setting("mkldnn", "conv"), setting("mkldnn", "rnn")};
  return all;
}

Precision get(const Setting& which) {
  return at::globalContext().float32Precision(which.first, which.second);
}

void set(const Setting& which, const Precision& value) {
  at::globalContext().setFloat32Precision(which.first, which.second, value);
}

bool host_is_coarse() {
  static const std::array coarse{precision("tf32"), precision("bf16")};
  return std::any_of(every_setting().end() - 3, every_setting().end(),
                     [](const Setting& which) { return std::ranges::count(coarse, get(which)) > 0; });
}

/// Reading an old flag throws unless the new settings agree with it, so these are changed as it is read.
class NewSettings {
 public:
  NewSettings() {
    std::ranges::transform(every_setting(), before_.begin(), get);
    for (const char* op : {"conv", "rnn"}) set(setting("cuda", op), precision("tf32"));
  }

  static void make_full() {
    for (const Setting& which : every_setting()) set(which, precision("ieee"));
  }

  /// A getter does not say whether its value is inherited, so each inherits wherever that gives the same.
  void put_back() const {
    for (std::size_t i = 0; i < before_.size(); ++i) {
      set(every_setting()[i], precision("none"));
      if (get(every_setting()[i]) != before_[i]) set(every_setting()[i], before_[i]);
    }
  }

 private:
  std::array<Precision, 9> before_{};
};
#else
bool host_is_coarse() {
  return at::globalContext().float32MatmulPrecision() != at::Float32MatmulPrecision::HIGHEST;
}

struct NewSettings {
  static void make_full() {}
  void put_back() const {}
};
#endif

bool cudnn_allows_tf32() {
  try {
    return at::globalContext().allowTF32CuDNN();
  } catch (const c10::Error&) {
    return false;
  }
}

}  // namespace

struct FullFloat32::Settings {
  NewSettings each;
  bool cudnn = cudnn_allows_tf32();
  at::Float32MatmulPrecision matmul{};
};

FullFloat32::FullFloat32(bool on_device) {
  if (!on_device && !host_is_coarse()) return;
  at::Context& context = at::globalContext();
  before_ = std::make_unique<Settings>();
  NewSettings::make_full();
  before_->matmul = context.float32MatmulPrecision();
  context.setAllowTF32CuDNN(false);
  context.setFloat32MatmulPrecision("highest");
}

FullFloat32::~FullFloat32() {
  if (!before_) return;
  constexpr std::array names{"highest", "high", "medium"};
  at::globalContext().setFloat32MatmulPrecision(names[static_cast<std::size_t>(before_->matmul)]);
  at::globalContext().setAllowTF32CuDNN(before_->cudnn);
  before_->each.put_back();
}

}  // namespace gradgate::libtorch
