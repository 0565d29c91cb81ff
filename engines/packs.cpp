#include "engines/packs.h"

#include <limits>

namespace gradgate::engines {
namespace {

/// One buffer holds the scales, [batch, 1, n], and then the levels, [batch, k, n].
struct Int8Pack {
  View scales;
  View levels;

  Int8Pack(Buffer* buffer, const View& weights)
      : scales(dense_view(buffer, Type::float32, weights.narrowed(1, 0, 1))),
        levels(dense_view(buffer, Type::int8, weights)) {
    levels.offset = scales.count() * size_of(Type::float32);
  }

  std::int64_t bytes() const { return levels.offset + levels.count(); }
};

std::shared_ptr<Buffer> quantise(const View& weights) {
  constexpr float top_level = 127;
  Engine& engine = weights.buffer->engine();
  auto buffer = std::make_shared<Buffer>(engine, Int8Pack(nullptr, weights).bytes());
  const Int8Pack pack(buffer.get(), weights);
  const Array work = engine.allocate(Type::float32, weights);
  engine.launch(Map{Op::abs, work.view, {weights}});
  engine.launch(Reduce{Op::maximum, pack.scales.transposed(1, 2).axes(0, 2), work.view.transposed(1, 2), 1});
  engine.launch(Map{Op::div, pack.scales, {pack.scales, top_level}});
  // A column of zeros must not be divided by zero.
  engine.launch(Map{Op::maximum, pack.scales, {pack.scales, std::numeric_limits<float>::min()}});
  engine.launch(Map{Op::div, work.view, {weights, pack.scales}});
  engine.launch(Map{Op::round, pack.levels, {work.view}});
  return buffer;
}

}  // namespace

Array transposed_kernel(const View& weights) {
  Engine& engine = weights.buffer->engine();
  const auto buffer = engine.cached(WeightCache::transposed_kernel, weights, [&] {
    const Array copy = engine.allocate(weights.type, weights);
    engine.launch(Map{Op::copy, copy.view, {weights}});
    return copy.buffer;
  });
  return {buffer, dense_view(buffer.get(), weights.type, weights)};
}

void launch_with_int8_pack(const Matmul& matmul) {
  Engine& engine = matmul.b.buffer->engine();
  const auto buffer = engine.cached(WeightCache::int8_pack, matmul.b, [&] { return quantise(matmul.b); });
  const Int8Pack pack(buffer.get(), matmul.b);
  const Array levels = engine.allocate(Type::float32, matmul.out);
  engine.launch(Matmul{.out = levels.view, .a = matmul.a, .b = pack.levels, .weights = true});
  const Operand addend = matmul.addend ? *matmul.addend : Operand(0.0f);
  engine.launch(Map{Op::mul_add, matmul.out, {levels.view, pack.scales, addend}});
}

}  // namespace gradgate::engines
