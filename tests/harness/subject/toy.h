// A subject made of two lambdas, for testing the harness without a framework.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "harness/subject/case.h"
#include "harness/subject/noise.h"

namespace toy {

using gradgate::Dtype;
using gradgate::Role;
using gradgate::Shape;
using gradgate::Values;
using Tensors = std::vector<Values>;

inline Values random_values(std::int64_t count, std::uint64_t seed, double scale = 1) {
  Values values(count);
  Values more(count);
  gradgate::draw(gradgate::Key(seed), 0, values);
  gradgate::draw(gradgate::Key(seed).fork("more"), 0, more);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(scale * (values[i] + more[i]) / 2);
  return values;
}

struct Layer {
  std::vector<gradgate::Slot> slots;
  Tensors values;
  /// May change the tensors, as a layer with running statistics does.
  std::function<Values(Tensors& tensors)> forward;
  /// One gradient for each slot; an empty one means none.
  std::function<Tensors(const Tensors& tensors, const Values& upstream, Dtype dtype)> backward;
  bool has_float64 = true;
  gradgate::Declarations declared;

  Layer& add(std::string name, Shape shape, Values contents, Role role = Role::parameter) {
    slots.push_back({.name = std::move(name), .role = role, .shape = std::move(shape)});
    values.push_back(std::move(contents));
    return *this;
  }
};

/// y = f(x) for each element of one input, with `slope` as the claimed derivative.
inline Layer pointwise(Values x, const std::function<double(double)>& f,
                       const std::function<double(double)>& slope) {
  Layer layer;
  const Shape shape{std::ssize(x)};
  layer.add("x", shape, std::move(x), Role::input);
  layer.forward = [f](Tensors& tensors) {
    Values y(tensors[0].size());
    std::ranges::transform(tensors[0], y.begin(), f);
    return y;
  };
  layer.backward = [slope](const Tensors& tensors, Values upstream, Dtype) {
    for (std::size_t i = 0; i < upstream.size(); ++i)
      upstream[i] *= upstream[i] == 0 ? 0 : slope(tensors[0][i]);
    return Tensors{upstream};
  };
  return layer;
}

/// y = tanh(W x + gain * b), with the weight's and bias's gradients passed through `spoil`.
inline Layer dense(std::int64_t rows, std::int64_t columns, const std::function<void(Tensors&)>& spoil = {},
                   double gain = 1) {
  Layer layer;
  layer.add("weight", {rows, columns}, random_values(rows * columns, 1, 1 / std::sqrt(columns)))
      .add("bias", {rows}, random_values(rows, 2))
      .add("x", {columns}, random_values(columns, 3), Role::input);
  const auto outputs = [=](const Tensors& t) {
    Values y(rows);
    for (std::int64_t r = 0; r < rows; ++r) {
      for (std::int64_t c = 0; c < columns; ++c) y[r] += t[0][r * columns + c] * t[2][c];
      y[r] = std::tanh(y[r] + gain * t[1][r]);
    }
    return y;
  };
  layer.forward = outputs;
  layer.backward = [=](const Tensors& t, const Values& upstream, Dtype) {
    const Values y = outputs(t);
    Tensors gradients{Values(rows * columns), Values(rows), Values(columns)};
    for (std::int64_t r = 0; r < rows; ++r) {
      const double inner = upstream[r] * (1 - y[r] * y[r]);
      gradients[1][r] = gain * inner;
      for (std::int64_t c = 0; c < columns; ++c) {
        gradients[0][r * columns + c] = inner * t[2][c];
        gradients[2][c] += inner * t[0][r * columns + c];
      }
    }
    if (spoil) spoil(gradients);
    return gradients;
  };
  return layer;
}

/// Computes in double and rounds what crosses its boundary to its type.
class Subject : public gradgate::Subject {
 public:
  Subject(Layer layer, Dtype dtype) : layer_(std::move(layer)), dtype_(dtype) {
    for (gradgate::Slot& slot : layer_.slots) slot.dtype = dtype;
    for (Values& values : layer_.values) gradgate::round_to(dtype, values);
  }

  std::vector<gradgate::Slot> slots() override { return layer_.slots; }
  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    std::copy_n(layer_.values[slot].begin() + offset, values.size(), values.begin());
  }
  void write(std::size_t slot, std::int64_t offset, std::span<const double> values,
             gradgate::Route) override {
    const std::span target = std::span(layer_.values[slot]).subspan(offset, values.size());
    std::ranges::copy(values, target.begin());
    gradgate::round_to(dtype_, target);
  }
  gradgate::Forward forward(const gradgate::Pass& pass) override {
    Values y = layer_.forward(layer_.values);
    gradgate::round_to(dtype_, y);
    return {{{"output", {std::ssize(y)}, dtype_, pass.autograd, y}}, {}};
  }
  void backward(std::span<const Values> upstream, const gradgate::Backward& options) override {
    Tensors found = layer_.backward(layer_.values, upstream[0], dtype_);
    found.resize(layer_.slots.size());
    for (std::size_t slot = 0; slot < found.size(); ++slot) {
      for (std::size_t i = 0; options.accumulate && i < found[slot].size(); ++i)
        found[slot][i] += gradients_[slot][i];
      gradgate::round_to(dtype_, found[slot]);
    }
    gradients_ = found;
  }
  bool has_gradient(std::size_t slot) override { return !gradients_[slot].empty(); }
  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    std::copy_n(gradients_[slot].begin() + offset, values.size(), values.begin());
  }
  void flush_caches() override {}
  void hold_constant(std::size_t slot) override { layer_.slots[slot].role = Role::constant; }
  std::optional<gradgate::Mode> mode() override { return std::nullopt; }
  gradgate::Declarations declarations() override { return layer_.declared; }

 private:
  Layer layer_;
  Dtype dtype_;
  Tensors gradients_;
};

/// Each subject gets its own copy of the lambdas, and so of the state that they capture by value.
inline gradgate::Case case_of(const Layer& layer, Dtype dtype = Dtype::float32) {
  const auto framework = std::make_shared<gradgate::Framework>();
  framework->engines = {gradgate::host_engine};
  return {"toy", {}, framework, [layer, dtype](const gradgate::Build& build) {
            if (build.float64 && !layer.has_float64) throw gradgate::Unsupported("no float64");
            return std::make_unique<Subject>(layer, build.float64 ? Dtype::float64 : dtype);
          }};
}

}  // namespace toy
