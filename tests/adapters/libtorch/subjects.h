// Builds subjects from factories, and runs them.
#pragma once

#include <gradgate/libtorch.h>

#include <boost/test/unit_test.hpp>

#include "harness/subject/case.h"

namespace gradgate::test {

using torch::Tensor;
using Factory = std::function<AnyLayer()>;

inline Case case_of(Factory factory) {
  add_case("test", std::move(factory));
  return registered_cases().back();
}

inline std::unique_ptr<Subject> subject_of(Factory factory, const Build& build = {}) {
  return case_of(std::move(factory)).build(build);
}

inline std::vector<std::string> slot_names(Subject& subject) {
  std::vector<std::string> names;
  for (const auto& slot : subject.slots()) names.push_back(slot.name);
  return names;
}

inline std::size_t index_of(Subject& subject, const std::string& name) {
  const auto names = slot_names(subject);
  const auto found = std::ranges::find(names, name);
  BOOST_TEST_REQUIRE((found != names.end()), "no slot " << name);
  return found - names.begin();
}

inline Slot slot_of(Subject& subject, const std::string& name) {
  return subject.slots()[index_of(subject, name)];
}

inline Values read(Subject& subject, const std::string& name) {
  Values values(slot_of(subject, name).size());
  subject.read(index_of(subject, name), 0, values);
  return values;
}

inline Values gradient(Subject& subject, const std::string& name) {
  Values values(slot_of(subject, name).size());
  subject.read_gradient(index_of(subject, name), 0, values);
  return values;
}

inline Values output(Subject& subject, const Pass& pass = {}) {
  return subject.forward(pass).outputs.at(0).values;
}

inline std::vector<Values> ones_for(const Forward& forward) {
  std::vector<Values> upstream;
  upstream.reserve(forward.outputs.size());
  for (const auto& result : forward.outputs) upstream.emplace_back(result.values.size(), 1.0);
  return upstream;
}

inline void forward_and_backward(Subject& subject, const Pass& pass = {}, const Backward& options = {}) {
  subject.backward(ones_for(subject.forward(pass)), options);
}

/// The largest difference; infinite if the sizes differ or there is a NaN.
inline double distance(const Values& a, const Values& b) {
  double largest = a.size() == b.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    largest = std::isnan(a[i] - b[i]) ? INFINITY : std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

/// For BOOST_CHECK_EXCEPTION.
inline auto says(const std::string& text) {
  return [text](const std::exception& error) {
    BOOST_TEST_INFO(error.what());
    return std::string_view(error.what()).find(text) != std::string_view::npos;
  };
}

/// A module that is made of two lambdas, and has no clone.
struct Custom : torch::nn::Module {
  explicit Custom(const std::function<void(Custom&)>& set_up, std::function<Tensor(Custom&, Tensor)> body)
      : body(std::move(body)) {
    set_up(*this);
  }
  Tensor forward(const Tensor& input) { return body(*this, input); }

  std::function<Tensor(Custom&, Tensor)> body;
  Tensor first;
  Tensor second;
};

inline AnyLayer linear() { return layer(torch::nn::Linear(3, 2), torch::randn({4, 3})); }

}  // namespace gradgate::test
