// Stands between a layer's code and LibTorch's operators.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/FunctionRef.h>
#include <c10/util/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "adapters/libtorch/dispatch/operator_call.h"
#include "adapters/libtorch/placement.h"

namespace gradgate::libtorch {

/// Sees each operator that the layer calls. What it calls itself is not intercepted.
struct Observer {
  virtual ~Observer() = default;
  /// Must call `run` once. It may change the arguments before that, and the results after.
  virtual void observe(const OperatorCall& call, c10::function_ref<void()> run) = 0;
  /// Whether to see, in place of an operator that is made of others, those others.
  virtual bool wants_primitives() const { return false; }
};

/// The tensors that a forward read without having made them.
struct Footprint {
  struct Use {
    at::Tensor tensor;
    const std::string* first_operator;
  };
  struct PaddingRow {
    at::Tensor table;
    std::int64_t row;
  };
  std::vector<Use> uses;
  std::vector<PaddingRow> padding_rows;
  ska::flat_hash_set<const void*> known_memory;

  void clear();
  /// Its uses will not be listed.
  void leave_out(const at::Tensor& tensor);
};

/// The default type of LibTorch's factories, for as long as this lives.
class DefaultType {
 public:
  explicit DefaultType(c10::ScalarType type);
  DefaultType(const DefaultType&) = delete;
  DefaultType& operator=(const DefaultType&) = delete;
  ~DefaultType();

 private:
  caffe2::TypeMeta previous_;
};

/// While one lives, on this thread:
/// - random numbers are drawn in float32, in row-major order, from the CPU generator;
/// - under a float64 placement, casts and factories give float64;
/// - a tensor that was not placed, such as a plain member, is converted for each operator that reads it.
/// One that is made inside another takes its place, and adds to its footprint.
class Interception {
 public:
  explicit Interception(const Placement& placement, Observer* observer = nullptr,
                        Footprint* footprint = nullptr);
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();

  /// The dispatcher's entry.
  static void dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack);

 private:
  void handle(const OperatorCall& call, c10::DispatchKeySet keys);
  void promote_types(const OperatorCall& call) const;

  Placement placement_;
  Observer* observer_;
  Footprint* footprint_;
  Interception* outer_;
  c10::impl::IncludeDispatchKeyGuard key_;
  std::optional<DefaultType> default_type_;
};

}  // namespace gradgate::libtorch
