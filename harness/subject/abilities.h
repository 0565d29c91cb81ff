// What a subject may offer beyond forward and backward. Any method may throw Unsupported.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/subject/pass.h"
#include "harness/subject/slot.h"
#include "harness/subject/snapshot.h"

namespace gradgate {

class Subject;
struct Finding;

struct Ability {
  virtual ~Ability() = default;
};

struct Cloning : Ability {
  /// The framework's own copy of the layer, faults and all, with separate copies of the present inputs.
  virtual std::unique_ptr<Subject> clone() = 0;
};

struct Saving : Ability {
  /// The framework's own checkpoint of the layer. Inputs are not part of it.
  virtual std::string save() = 0;
  virtual void load(const std::string& checkpoint) = 0;
};

/// The views of its state that a layer writes itself. Each is empty where the layer has none.
struct Surface : Ability {
  virtual std::optional<std::int64_t> declared_count() = 0;
  virtual std::optional<Values> flat_vector() = 0;
  /// Returns false, having done nothing, if the layer cannot be written this way.
  virtual bool set_flat_vector(std::span<const double> values) = 0;
  virtual std::optional<std::vector<Values>> chunks() = 0;
  /// The gradients left by the last backward.
  virtual std::optional<Values> flat_gradient() = 0;
};

struct HiddenTensor {
  std::string name;  ///< A path such as "hidden[0].weight", or a description where it has no name.
  Shape shape;
  bool trainable = false;  ///< A leaf that asks for a gradient, and that the last forward's graph reached.
  SnapshotPtr values;
};

struct HiddenState : Ability {
  /// Tensors that the layer holds, or that its last forward used, and that are not slots.
  virtual std::vector<HiddenTensor> hidden_tensors() = 0;
};

/// One call of a submodule or autograd node. Indices are into Subject::slots().
struct Stage {
  std::string name;                 ///< Such as "blocks.2.activation" or "SwishBackward (after blocks.2.up)".
  std::vector<std::size_t> inputs;  ///< Taps on what it reads, and the parameters that it uses itself.
  std::vector<std::size_t> outputs;  ///< Taps on what it returns.
  bool custom = false;               ///< Its backward is written by the user.
  std::vector<std::size_t> fed_by;   ///< The parameters and inputs that the tape leads to from its inputs.
};

struct Stages : Ability {
  /// Runs a forward to find the stages and returns them in order of completion, so inner before outer.
  /// From then on slots() ends with taps, in the order that forward reaches them: slots of zeros that are
  /// added to intermediate results, and whose gradient is the one arriving at that result.
  virtual std::vector<Stage> open_stages(const Pass& pass) = 0;
};

struct OperatorError {
  std::string name;
  bool backward = false;
  double error = 0;  ///< Largest difference from the reference over the reference's largest magnitude.
};

struct OperatorAudit : Ability {
  /// Runs a forward and backward, repeating each operator on the float64 reference with the same arguments.
  virtual std::vector<OperatorError> audit_operators(const Pass& pass, std::span<const Values> upstream) = 0;
};

/// What the layer's own code used. The adapter's copies of inputs, upstream gradients and results, random
/// draws, single scalars and the traffic of counted fallbacks are left out.
struct Usage {
  std::int64_t allocated_bytes = 0;
  bool on_device = false;  ///< Whether the engine keeps tensors apart from the host, so transfers count.
  std::int64_t uploads = 0;
  std::int64_t uploaded_bytes = 0;
  std::int64_t downloads = 0;
  std::int64_t downloaded_bytes = 0;
  std::map<std::string, std::int64_t> fallbacks;
};

struct Metering : Ability {
  /// Runs one forward and one backward, and counts.
  virtual Usage meter(const Pass& pass, std::span<const Values> upstream) = 0;
};

struct ForwardMode : Ability {
  /// The change of each output along `tangents`, which has one entry for each slot; empty means zero.
  virtual std::vector<Values> jacobian_vector_product(const Pass& pass, std::span<const Values> tangents) = 0;
  /// The same along a direction through all of one of the subject's `slots`. By default it is drawn on the
  /// host.
  virtual std::vector<Values> push_forward(const Pass& pass, std::size_t slots, std::size_t slot,
                                           const Snapshot& point, const TensorDirection& direction);
};

/// What one rank holds of a slot of the whole layer.
struct Share {
  std::string slot;
  std::string name;                     ///< What the rank calls it.
  std::vector<std::int64_t> positions;  ///< In the whole tensor.
  Values gradient;                      ///< One for each position. Empty if it got none.
};

struct Rank {
  Forward forward;
  std::vector<Share> shares;         ///< Of the trainable parameters and the inputs.
  std::vector<std::string> unknown;  ///< Its trainable tensors that hold no element of the whole layer.
  std::string failure;               ///< What kept it from finishing its pass, if anything did.
};

struct Sharding : Ability {
  /// Shards a copy of the layer, at its present values, and runs a forward and backward on every rank.
  virtual std::vector<Rank> run_sharded(const Pass& pass, std::span<const Values> upstream) = 0;
};

struct MemoryAudit : Ability {
  /// Runs a forward and backward over guarded and poisoned buffers, and returns what went wrong.
  virtual std::vector<Finding> audit_memory(const Pass& pass, std::span<const Values> upstream) = 0;
};

}  // namespace gradgate
