// The black box that every contract checks: one instance of a layer, with its inputs.
#pragma once

#include <gradgate/detail/declarations.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/subject/abilities.h"
#include "harness/subject/displacement.h"
#include "harness/subject/pass.h"
#include "harness/subject/slot.h"

namespace gradgate {

using detail::Declarations;
using detail::KnownFailure;
using detail::Surrogate;

enum class Route {
  in_place,  ///< As an optimiser writes: the framework knows of the change.
  raw,       ///< Behind the framework's back (`.data`, a pointer): no version counter moves.
};

/// What is done with a slot's memory.
enum class Use { read, write, read_gradient };

/// What the layer throws comes through as a LayerError with a short message and no stack trace.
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
  /// Frees the gradients of the last backward, if it can. They are not asked for again.
  virtual void drop_gradients() {}

  /// The memory of a slot or of its gradient, if that is contiguous, on the host, and of a type in
  /// MutableNumbers. It is used until the running bulk verb ends. After writing to it, the verb calls `write`
  /// with no values.
  virtual std::optional<MutableNumbers> memory(std::size_t /*slot*/, Use /*use*/) { return std::nullopt; }

  // The bulk verbs, through which the harness handles whole tensors. By default they work in that memory, or
  // else read and write chunks. An adapter overrides them to work on a device, and must still take a snapshot
  // from elsewhere.

  /// `size` is the slot's.
  virtual SnapshotPtr snapshot(std::size_t slot, std::int64_t size);
  /// Only if the last backward reached the slot.
  virtual SnapshotPtr snapshot_gradient(std::size_t slot, std::int64_t size);
  /// Bit for bit, because version counters miss raw writes and running statistics.
  virtual bool holds(std::size_t slot, const Snapshot& point);
  virtual void restore(std::size_t slot, const Snapshot& point, Range range, Route route);
  /// Sets the slot to `point`, displaced.
  virtual void displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route);
  /// The gradient's dot product with each direction from `point`. They all have one range.
  virtual Values project_gradient(std::size_t slot, const Snapshot& point,
                                  std::span<const TensorDirection> directions);

  /// From now on runs the layer in the named way, one of `variants`. It may run passes like `pass` to get
  /// there, and add slots. Throws Unsupported if it has no such way.
  virtual void variant(std::string_view name, const Pass& pass);

  /// Drops the engine's caches, and calls the declared flush.
  virtual void flush_caches() = 0;
  /// Turns an input into a constant, because the layer refuses to differentiate it.
  virtual void hold_constant(std::size_t slot) = 0;

  /// Gives an input slot this shape and these values, in the type and role that it has. Throws Unsupported if
  /// the layer takes only its example's.
  virtual void replace_input(std::size_t slot, const Shape& shape, std::span<const double> values);
  /// Whether it honours the fields of Pass and Backward that need a tape.
  virtual bool has_tape() { return false; }
  /// Those of the watched tensors that have changed since they were handed over. Ends the watch.
  virtual std::vector<Shared> overwritten() { return {}; }
  /// Runs a forward, and returns where the operators that the user registered break their own declarations.
  virtual std::vector<Finding> audit_custom_operators(const Pass& pass);

  /// Runs a forward, and returns what each call of a submodule (in C++, of an operator) returned, in order of
  /// completion, under the name of that stage. Empty if the layer cannot be seen into.
  virtual std::vector<Output> intermediates(const Pass& /*pass*/) { return {}; }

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

  virtual ForwardMode* forward_mode() { return nullptr; }

  virtual Sharding* sharding() { return nullptr; }
  virtual MemoryAudit* memory_audit() { return nullptr; }
};

}  // namespace gradgate
