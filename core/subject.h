// The black box that every contract checks: one instance of a layer, with its inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/abilities.h"
#include "core/pass.h"
#include "core/slot.h"

namespace gradgate {

struct KnownFailure {
  std::string contract;
  std::string reason;
  std::vector<std::string> engines;  ///< Empty means every engine.
};

struct Surrogate {
  std::string reason;
  std::vector<std::string> tensors;  ///< Those whose gradient is meant to differ. Empty means all.
};

/// What the author of a case says about it. Constant inputs show as the role of their slots.
struct Declarations {
  std::size_t examples = 1;  ///< Sets of example inputs.
  std::vector<KnownFailure> known_failures;
  std::optional<Surrogate> surrogate;
  bool flush = false;  ///< The case has a cache flush of its own.
  bool writes_inputs = false;
  bool writes_parameters = false;
  std::optional<std::int64_t> allocation_budget;  ///< Bytes for one forward and backward.
};

enum class Route {
  in_place,  ///< As an optimiser writes: the framework knows of the change.
  raw,       ///< Behind the framework's back (`.data`, a pointer): no version counter moves.
};

/// What the layer throws comes through as a std::exception with a short message and no stack trace.
class Subject {
 public:
  virtual ~Subject() = default;

  /// Lists the slots as they are now: parameters, buffers, then inputs. A forward or a load may add some
  /// (lazy layers); those without a shape yet are left out. Indices below refer to the latest listing, and
  /// keep working if the layer binds a new tensor to the same name.
  virtual std::vector<Slot> slots() = 0;
  virtual void read(std::size_t slot, std::int64_t offset, std::span<double> values) = 0;
  /// Rounds to the slot's type. Throws std::out_of_range if the values do not fit the slot.
  virtual void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) = 0;

  /// Runs the layer on fresh copies of its inputs. Buffers stay as the layer leaves them. The layer's mode is
  /// switched only if it differs, and going back to the mode as built restores each submodule's own flag.
  virtual Forward forward(const Pass& pass) = 0;
  /// Differentiates the last forward, once. `upstream` has one entry for each output; an empty entry, or one
  /// for an output that claims no gradient, is left out.
  virtual void backward(std::span<const Values> upstream, const Backward& options) = 0;
  /// Whether the last backward reached this slot. No gradient is not the same as a gradient of zero.
  virtual bool has_gradient(std::size_t slot) = 0;
  virtual void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) = 0;

  /// Drops the engine's caches, and calls the declared flush.
  virtual void flush_caches() = 0;
  /// Turns an input into a constant, because the layer refuses to differentiate it.
  virtual void hold_constant(std::size_t slot) = 0;

  /// The mode that the layer is in now; empty if it has no modes.
  virtual std::optional<Mode> mode() = 0;
  virtual Declarations declarations() = 0;
  /// Whether the layer sees the layouts that a Pass or Backward asks for.
  virtual bool has_layouts() { return false; }
  /// The qualified class names of the layer and its submodules.
  virtual std::vector<std::string> layer_classes() { return {}; }

  // Each ability is null where the subject lacks it.
  virtual Cloning* cloning() { return nullptr; }
  virtual Saving* saving() { return nullptr; }
  virtual Surface* surface() { return nullptr; }
  virtual HiddenState* hidden_state() { return nullptr; }
  virtual Stages* stages() { return nullptr; }
  virtual OperatorAudit* operator_audit() { return nullptr; }
  virtual Metering* metering() { return nullptr; }
  virtual SecondOrder* second_order() { return nullptr; }
  virtual ForwardMode* forward_mode() { return nullptr; }
  virtual Capturing* capturing() { return nullptr; }
  virtual MemoryAudit* memory_audit() { return nullptr; }
};

}  // namespace gradgate
