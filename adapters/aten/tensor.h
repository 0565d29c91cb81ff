// PyTorch's tensors and operators, called by name, so that both torch adapters can share code that uses them.
#pragma once

#include <any>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/subject/slot.h"

namespace gradgate::aten {

class Dispatcher;
class Tensor;

/// The values of c10::ScalarType, which checkpoints fix.
enum Type : std::int64_t {
  int16 = 2,
  int32 = 3,
  int64 = 4,
  float16 = 5,
  float32 = 6,
  float64 = 7,
  bfloat16 = 15
};

Type type_of(Dtype dtype);

using Argument = std::variant<Tensor, double, std::int64_t, Shape, std::string>;

/// Has no history, and moves no version counter.
class Tensor {
 public:
  Tensor(const Dispatcher& dispatcher, std::any handle)
      : dispatcher_(&dispatcher), handle_(std::move(handle)) {}

  /// An operator such as "mul.Scalar", with this tensor first. Later arguments keep their defaults.
  Tensor call(const char* name, std::vector<Argument> arguments = {}) const;
  void read(std::int64_t offset, std::span<double> values) const;
  Values values(std::int64_t count) const;

  // New vectors on the same device.
  Tensor vector_of(std::span<const double> values, Type type) const;
  Tensor positions(Range range) const;

  Tensor part(Range range) const;
  Tensor as(Type type) const;
  /// Its own elements where `condition` holds.
  Tensor where(const Tensor& condition, const Tensor& otherwise) const;
  Tensor zeroed_where(const Tensor& condition) const;

  const std::any& handle() const { return handle_; }

 private:
  const Dispatcher* dispatcher_;
  std::any handle_;
};

Tensor operator+(const Tensor& left, const Tensor& right);
Tensor operator-(const Tensor& left, const Tensor& right);
Tensor operator*(const Tensor& left, const Tensor& right);
Tensor operator*(const Tensor& left, double right);

/// What an adapter supplies. It lives as long as the process, because snapshots outlive their subjects.
class Dispatcher {
 public:
  virtual ~Dispatcher() = default;
  virtual Tensor call(const char* name, std::span<const Argument> arguments) const = 0;
  virtual void read(const Tensor& tensor, std::int64_t offset, std::span<double> values) const = 0;
  virtual void write(const Tensor& tensor, std::span<const double> values) const = 0;
};

}  // namespace gradgate::aten
