// An engine of vectors, for the tests of <gradgate/engine.h>.
#pragma once

#include <gradgate/engine.h>

namespace toy {

using gradgate::engine::Array;
using gradgate::engine::Context;

/// Its copies share their memory, as in most engines.
struct Vector {
  std::shared_ptr<std::vector<float>> data = std::make_shared<std::vector<float>>();

  explicit Vector(std::size_t size = 0) { data->resize(size); }
  std::size_t size() const { return data->size(); }
  float& operator[](std::size_t i) const { return data->at(i); }
};

template <class Element>
Vector generate(std::size_t size, const Element& element) {
  Vector result(size);
  for (std::size_t i = 0; i < size; ++i) result[i] = element(i);
  return result;
}

inline Vector times(const Vector& a, const Vector& b) {
  if (a.size() != b.size()) throw std::invalid_argument("the lengths differ");
  return generate(a.size(), [&](std::size_t i) { return a[i] * b[i]; });
}

inline Vector scaled(const Vector& a, double factor) {
  return generate(a.size(), [&](std::size_t i) { return factor * a[i]; });
}

struct Binding {
  using Tensor = Vector;

  static gradgate::engine::Device open(const std::string& engine) { return {"toy " + engine, "driver 7"}; }
  static Vector make(const Array& values) {
    return generate(values.size(), [&](std::size_t i) { return values.values<float>()[i]; });
  }
  static Array read(const Vector& vector) { return {{std::ssize(*vector.data)}, vector.data->data()}; }
  static void write(Vector& vector, const Array& values) { *vector.data = *make(values).data; }
};

}  // namespace toy
