// The device buffers of one instance of a program, and running its steps on them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "adapters/shader/program.h"
#include "adapters/shader/run/pipelines.h"

namespace gradgate::shader {

/// In row-major order.
using Positions = std::set<std::int64_t>;

/// A number that takes the place of zero in memory that a correct program never reads.
struct Poison {
  std::size_t tensor = 0;
  bool in_guards = false;  ///< Otherwise in the tensor itself, which is not a slot.
  double value = 0;
};

/// What the invocations of one dispatch did.
struct Trace {
  const Traced* shader = nullptr;
  std::vector<Event> events;                       ///< In an order that agrees with every barrier.
  bool complete = true;                            ///< Otherwise the later ones did not fit.
  std::map<std::size_t, std::uint64_t> addresses;  ///< Of each tensor that it may reach by address.
};

/// Opened on first use.
vulkan::Device& shared_device();

class Machine {
 public:
  /// `program` must outlive the machine. Throws if the device cannot run it; see requirements.h.
  explicit Machine(const Program& program);

  std::uint32_t subgroup_size() const { return subgroup_size_; }
  /// One that the device offers, or else half of its only one.
  void set_subgroup_size(std::uint32_t size) { subgroup_size_ = size; }

  /// Sets every buffer afresh: slots to these values, and all else to zero but for the poison.
  void reset(std::span<const Bytes> slots, const std::optional<Poison>& poison = std::nullopt);
  /// `upstream` has an entry for each output; an empty one stands for zeros.
  void set_upstream(std::span<const Values> upstream);
  /// What these three throw has the step's name. The last two take only a dispatch.
  void run(const Step& step, const std::optional<SharedPoison>& poison = std::nullopt);
  Trace trace(const Step& step);
  /// The most laps of loops that an invocation ran.
  std::uint32_t count_laps(const Step& step);

  Bytes read(std::size_t tensor);
  /// Where shaders have written outside a tensor whose guards were filled with `poison`.
  Positions strays(const BoundTensor& bound, double poison);

 private:
  void write(std::size_t tensor, const Bytes& bytes);
  std::uint64_t address(std::size_t tensor) const;
  const Compiled& dispatch(const Step& step, Rewrite rewrite);
  std::uint32_t logged();

  const Program& program_;
  vulkan::Device& device_;
  std::uint32_t subgroup_size_;
  /// Guard memory before each tensor. An index can be turned away from there, but not an address.
  std::uint64_t lead_ = 0;
  std::vector<std::shared_ptr<vulkan::Buffer>> buffers_;
  std::shared_ptr<vulkan::Buffer> log_;
};

}  // namespace gradgate::shader
