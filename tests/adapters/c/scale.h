// A plugin's layer for tests: y = weight * x, element by element, which each test bends to its need.
#pragma once

#include <gradgate/c.h>

#include <array>
#include <boost/test/unit_test.hpp>
#include <functional>
#include <memory>
#include <string>

#include "adapters/c/cases.h"

namespace gradgate::testing {

struct Scale {
  using Matrix = std::array<double, 6>;

  Matrix weight{};
  Matrix x{};
  Matrix weight_gradient{};
  std::array<std::int64_t, 2> shape{2, 3};

  static Scale& of(void* layer) { return *static_cast<Scale*>(layer); }
  DLTensor view(Matrix& values) { return gradgate_floats(values.data(), 64, 2, shape.data()); }

  /// Honours strides and the byte offset.
  static double at(const DLTensor& tensor, std::int64_t position) {
    const auto* first = reinterpret_cast<double*>(static_cast<char*>(tensor.data) + tensor.byte_offset);
    return first[position / 3 * tensor.strides[0] + position % 3 * tensor.strides[1]];
  }

  static std::int32_t create(const GradgateBuild* build, void** layer, GradgateReply* /*reply*/) {
    auto* made = new Scale;
    for (int i = 0; i < 6; ++i) {
      made->weight[i] = 1 + i + 10.0 * build->seed;
      made->x[i] = 0.5 * (1 + i) + 10.0 * build->seed + 100.0 * build->example;
    }
    *layer = made;
    return GRADGATE_OK;
  }

  static void destroy(void* layer) { delete &of(layer); }

  static std::int32_t slots(void* layer, GradgateReply* reply) {
    Scale& self = of(layer);
    reply->slot(reply, "x", GRADGATE_INPUT, self.view(self.x));
    reply->slot(reply, "weight", GRADGATE_PARAMETER, self.view(self.weight));
    return GRADGATE_OK;
  }

  static std::int32_t forward(void* layer, const GradgatePass* pass, GradgateReply* reply) {
    Matrix y{};
    for (int i = 0; i < 6; ++i) y[i] = of(layer).weight[i] * at(pass->inputs[0], i);
    reply->tensor(reply, nullptr, of(layer).view(y));
    return GRADGATE_OK;
  }

  static std::int32_t backward(void* layer, const GradgatePass* pass, GradgateReply* reply) {
    Scale& self = of(layer);
    Matrix x_gradient{};
    for (int i = 0; i < 6; ++i) {
      x_gradient[i] = self.weight[i] * at(pass->upstream[0], i);
      self.weight_gradient[i] = at(pass->inputs[0], i) * at(pass->upstream[0], i);
    }
    reply->tensor(reply, "weight", self.view(self.weight_gradient));
    reply->tensor(reply, "x", self.view(x_gradient));
    return GRADGATE_OK;
  }
};

struct ScalePlugin {
  GradgateCase listed{.name = "scale",
                      .create = Scale::create,
                      .destroy = Scale::destroy,
                      .slots = Scale::slots,
                      .forward = Scale::forward,
                      .backward = Scale::backward};
  GradgatePlugin plugin{GRADGATE_C_VERSION, sizeof(GradgatePlugin), sizeof(GradgateCase), &listed, 1};

  std::vector<Case> load() const { return c_plugin_cases(plugin, "libscale.so"); }
  std::unique_ptr<Subject> build(const Build& request = {}) const { return load().at(0).build(request); }
};

/// The message of the `Error` that `action` must throw.
template <class Error = std::runtime_error>
std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  BOOST_FAIL("nothing was thrown");
  return "";
}

}  // namespace gradgate::testing
