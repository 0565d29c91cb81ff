// The device buffers of one instance of a program, and running its steps on them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "adapters/shader/program.h"
#include "engines/vulkan/device.h"

namespace gradgate::shader {

/// A word that takes the place of zero in memory that a correct program never reads.
struct Poison {
  std::size_t tensor = 0;
  bool in_guards = false;  ///< Otherwise in the tensor itself, which is not a slot.
  std::uint32_t word = 0;
};

class Machine {
 public:
  /// Opens the device on first use. `program` must outlive the machine.
  explicit Machine(const Program& program);

  /// Sets every buffer afresh: slots to these values, and all else to zero but for the poison.
  void reset(std::span<const Words> slots, const std::optional<Poison>& poison = std::nullopt);
  /// `upstream` has an entry for each output; an empty one stands for zeros.
  void set_upstream(std::span<const Values> upstream);
  /// Throws with the step's name if it passes a limit of the device.
  void run(const Step& step);

  Words read(std::size_t tensor);
  Words read_guards(std::size_t tensor);

 private:
  void write(std::size_t tensor, std::span<const std::uint32_t> words);
  Words read(std::size_t tensor, std::uint64_t offset, std::uint64_t bytes);
  void dispatch(const Dispatch& dispatch);
  std::shared_ptr<vulkan::Pipeline> compile(const Dispatch& dispatch) const;

  const Program& program_;
  vulkan::Device& device_;
  std::vector<std::shared_ptr<vulkan::Buffer>> buffers_;
};

}  // namespace gradgate::shader
