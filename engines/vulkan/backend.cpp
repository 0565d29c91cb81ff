// Splits each kernel into dispatches.
#include "engines/vulkan/backend.h"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engines/engine.h"
#include "engines/vulkan/launcher.h"
#include "harness/base/phrase.h"

namespace gradgate::vulkan {
namespace {

using engines::Array, engines::Memory, engines::Op, engines::Operand, engines::Type, engines::View;

/// Older Mesa ends a shader's loops after 65,535 iterations in all, so longer ones take several dispatches.
constexpr std::int64_t longest_loop = 4096;
/// An invocation folds this many elements at most; their results are folded in turn,
/// which bounds the rounding.
constexpr std::int64_t longest_fold = 64;
/// Below these sizes a plain kernel is done before a vec4 or tiled one has paid for its compilation.
constexpr std::int64_t least_vec4_count = 2048;
constexpr std::int64_t least_tiled_products = 1 << 18;
constexpr std::int64_t tile_size = 8;

/// Keeps small freed buffers for reuse: most tensors live for a few dispatches.
class BufferPool {
 public:
  explicit BufferPool(Device& device) : device_(device) {}

  std::unique_ptr<Memory> allocate(std::int64_t bytes) {
    auto memory = std::make_unique<Pooled>(*this, size_class(bytes));
    const auto spares = spares_.find(memory->bytes);
    if (spares == spares_.end() || spares->second.empty()) {
      memory->buffer = device_.allocate(memory->bytes);
    } else {
      memory->buffer = std::move(spares->second.back());
      spares->second.pop_back();
      spare_bytes_ -= memory->bytes;
    }
    return memory;
  }

 private:
  static constexpr std::int64_t largest_pooled = 1 << 20;
  static constexpr std::int64_t most_spare_bytes = 64 << 20;

  struct Pooled : DeviceMemory {
    Pooled(BufferPool& owner, std::int64_t size) : pool(owner), bytes(size) {}
    ~Pooled() override {
      if (!buffer || bytes > largest_pooled || pool.spare_bytes_ > most_spare_bytes) return;
      pool.spares_[bytes].push_back(std::move(buffer));
      pool.spare_bytes_ += bytes;
    }

    BufferPool& pool;
    std::int64_t bytes;
  };

  static std::int64_t size_class(std::int64_t bytes) {
    if (bytes > largest_pooled) return divide_up(bytes, binding_alignment) * binding_alignment;
    return std::bit_ceil<std::uint64_t>(std::max(bytes, binding_alignment));
  }

  Device& device_;
  std::unordered_map<std::int64_t, std::vector<std::shared_ptr<Buffer>>> spares_;
  std::int64_t spare_bytes_ = 0;
};

bool fits_vec4(const Operand& operand) {
  const auto* view = std::get_if<View>(&operand);
  if (!view) return !std::holds_alternative<engines::Position>(operand);
  return view->type == Type::float32 && view->rank == 1 && view->strides[0] == 1 && view->offset % 4 == 0;
}

/// The number by which fold.glsl knows `op`.
std::uint32_t fold_variant(Op op) {
  constexpr std::array folds{Op::copy, Op::add, Op::mul, Op::maximum, Op::minimum};
  return std::ranges::find(folds, op) - folds.begin();
}

std::int64_t reach(engines::IndexedAxis axis) { return (axis.size - 1) * axis.stride; }

class VulkanBackend : public engines::Backend {
 public:
  VulkanBackend() {
    if (!device_.limits().int64) {
      throw Error(phrase("{} has no 64-bit integers in shaders, which indices need. Choose another device",
                         device_.description().device));
    }
    clear_status();
  }

  engines::Description describe() const override { return device_.description(); }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override { return pool_.allocate(bytes); }

  void upload(Memory& memory, std::int64_t offset, std::span<const std::byte> bytes) override {
    device_.upload(static_cast<DeviceMemory&>(memory).buffer, offset, bytes);
  }

  void download(Memory& memory, std::int64_t offset, std::span<std::byte> bytes) override {
    device_.download(static_cast<DeviceMemory&>(memory).buffer, offset, bytes);
    if (std::exchange(indexed_since_read_, false)) check_status();
  }

  void run(const engines::Map& map) override {
    Call call{.shader = Shader::map, .op = map.op, .real = map.real(), .operands = {map.out}};
    std::copy_n(map.in.begin(), map.operands(), call.operands.begin() + 1);
    const std::int64_t count = map.out.count();
    call.variant = call.real && count >= least_vec4_count && std::ranges::all_of(call.operands, fits_vec4);
    call.invocations = call.variant ? count / 4 + count % 4 : count;
    launcher_.launch(call);
  }

  void run(const engines::Reduce& reduce) override {
    const bool real = reduce.in.type == Type::float32;
    const std::int64_t length = reduce.in.count() / reduce.out.count();
    const std::int64_t parts = divide_up(length, longest_fold);
    Array partial{.view = reduce.out};
    if (parts > 1) {
      partial.view.append(parts, 0);
      partial = reduce.out.buffer->engine().allocate(real ? Type::float32 : Type::int64, partial.view);
    }
    launcher_.launch({.shader = Shader::reduce,
                      .real = real,
                      .variant = fold_variant(reduce.op),
                      .invocations = reduce.out.count() * parts,
                      .operands = {partial.view, reduce.in},
                      .shape = reduce.in,
                      .arguments = {reduce.out.rank, length, parts}});
    if (parts > 1) run(engines::Reduce{reduce.op, reduce.out, partial.view, 1});
  }

  void run(const engines::Scan& scan) override {
    launch_along_rows({.shader = Shader::scan,
                       .real = scan.in.type == Type::float32,
                       .variant = fold_variant(scan.op),
                       .operands = {scan.out, scan.in}});
  }

  void run(const engines::Matmul& matmul) override {
    const auto [batch, rows, columns] =
        std::tuple(matmul.out.shape[0], matmul.out.shape[1], matmul.out.shape[2]);
    const std::int64_t depth = matmul.a.shape[2];
    const bool tiled =
        std::min(rows, columns) >= tile_size && matmul.out.count() * depth >= least_tiled_products;
    const std::int64_t tile = tiled ? tile_size : 1;
    Operand addend = matmul.addend ? *matmul.addend : Operand(0.0f);
    for (std::int64_t front = 0; front < depth; front += longest_loop) {
      const std::int64_t part = std::min(longest_loop, depth - front);
      launcher_.launch({.shader = Shader::matmul,
                        .variant = static_cast<std::uint32_t>(tile),
                        .invocations = batch * divide_up(rows, tile) * divide_up(columns, tile),
                        .operands = {matmul.out, matmul.a.narrowed(2, front, part),
                                     matmul.b.narrowed(1, front, part), addend},
                        .arguments = {part}});
      addend = matmul.out;
    }
  }

  void run(const engines::Gather& gather) override {
    indexed_since_read_ = true;
    launcher_.launch({.shader = Shader::gather,
                      .real = gather.in.type == Type::float32,
                      .invocations = gather.out.count(),
                      .operands = {gather.out, gather.in, gather.index},
                      .arguments = {0, 0, gather.axis.size, gather.axis.stride},
                      .reach = {0, reach(gather.axis)},
                      .status = status_});
  }

  void run(const engines::Scatter& scatter) override {
    indexed_since_read_ = true;
    launch_along_rows({.shader = Shader::scatter,
                       .real = scatter.in.type == Type::float32,
                       .variant = fold_variant(scatter.op),
                       .operands = {scatter.out, scatter.in, scatter.index},
                       .arguments = {0, 0, scatter.axis.size, scatter.axis.stride},
                       .reach = {reach(scatter.axis)},
                       .status = status_});
  }

 private:
  /// One invocation walks each row in order. The first two arguments are the range of the row to walk.
  void launch_along_rows(Call call) {
    const View& out = std::get<View>(call.operands[0]);
    const std::int64_t length = out.shape[out.rank - 1];
    call.invocations = out.count() / length;
    for (std::int64_t begin = 0; begin < length; begin += longest_loop) {
      call.arguments[0] = begin;
      call.arguments[1] = std::min(length, begin + longest_loop);
      launcher_.launch(call);
    }
  }

  void clear_status() { device_.upload(status_, 0, std::array<std::byte, sizeof(std::uint32_t)>{}); }

  void check_status() {
    std::uint32_t axis_size = 0;
    device_.download(status_, 0, std::as_writable_bytes(std::span(&axis_size, 1)));
    if (axis_size == 0) return;
    clear_status();
    throw std::out_of_range(
        phrase("in an earlier operator, an index was out of range for an axis of size {}", axis_size));
  }

  Device device_;
  BufferPool pool_{device_};
  Launcher launcher_{device_};
  /// A shader that meets an index out of range writes the size of its axis here.
  std::shared_ptr<Buffer> status_ = device_.allocate(sizeof(std::uint32_t));
  bool indexed_since_read_ = false;
};

}  // namespace

std::unique_ptr<engines::Backend> open_backend() { return std::make_unique<VulkanBackend>(); }

}  // namespace gradgate::vulkan
