// The pipelines of a dispatch: its shader, rewritten for each purpose.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "adapters/shader/program.h"
#include "adapters/shader/spirv/shared.h"
#include "adapters/shader/spirv/trace.h"

namespace gradgate::shader {

/// In events. With its two spare entries the log fits the 128 MiB that every device allows a binding.
inline constexpr std::uint32_t log_capacity = 1 << 22;

/// A shader that logs takes the log as one more binding, after its own.
enum class Logs { nothing, accesses, laps };

struct Rewrite {
  Logs logs = Logs::nothing;
  std::optional<SharedPoison> poison;
  std::uint32_t subgroup_size = 0;
  auto operator<=>(const Rewrite&) const = default;
};

struct Compiled {
  std::shared_ptr<vulkan::Pipeline> pipeline;
  Traced traced;  ///< If it logs accesses.
};

/// Kept by the dispatch. Its indices into tensors and shared memory are always confined.
const Compiled& compile(const Program& program, const Dispatch& dispatch, Rewrite rewrite,
                        vulkan::Device& device);

/// An empty set, for dispatches that will share theirs.
std::shared_ptr<Pipelines> no_pipelines();

}  // namespace gradgate::shader
