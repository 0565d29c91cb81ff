#include "adapters/aten/directions.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "harness/subject/noise_tables.h"

namespace gradgate::aten {
namespace {

std::int64_t as_signed(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

Tensor masked(const Tensor& bits, std::uint64_t mask) {
  return bits.call("bitwise_and.Scalar", {as_signed(mask)});
}

/// PyTorch has no unsigned shift of 64 bits.
Tensor shifted(const Tensor& bits, int places) {
  constexpr std::uint64_t all = ~std::uint64_t{0};
  const Tensor exact = masked(bits, all << places);
  return masked(exact.call("div.Scalar_mode", {std::int64_t{1} << places, std::string("trunc")}),
                all >> places);
}

Tensor scramble(Tensor bits) {
  for (const auto& [shift, factor] : noise::rounds) {
    bits = bits.call("bitwise_xor.Tensor", {shifted(bits, shift)});
    if (factor != 1) bits = bits.call("mul.Scalar", {as_signed(factor)});
  }
  return bits;
}

/// Each row is one window of a table.
struct Windows {
  Tensor magnitudes;
  Tensor signs;
};

/// Uploaded once for each device.
const Windows& windows_at(const Block& block) {
  // Never destroyed, because the devices may be gone by then.
  static auto* const uploaded = new std::map<std::string, Windows>;
  const auto upload = [&](const auto& table) {
    return block.point.vector_of(Values(table.begin(), table.end()), float32)
        .call("unfold", {std::int64_t{0}, noise::run_length, std::int64_t{1}});
  };
  if (!uploaded->contains(block.place.device)) {
    uploaded->emplace(block.place.device,
                      Windows{upload(noise::tables().magnitudes), upload(noise::tables().signs)});
  }
  return uploaded->at(block.place.device);
}

Tensor draw(Key key, const Block& block) {
  const Range runs{block.range.begin / noise::run_length, (block.range.end - 1) / noise::run_length + 1};
  const Tensor labels = block.point.positions(runs);
  const Tensor places = scramble(labels.call("add.Scalar", {as_signed(noise::stem(key.bits()))}));
  const auto rows = [](const Tensor& table, const Tensor& bits) {
    return table.call("index_select", {std::int64_t{0}, masked(bits, noise::windows - 1)});
  };
  const Windows& windows = windows_at(block);
  const Tensor numbers = rows(windows.magnitudes, places) * rows(windows.signs, shifted(places, 32));
  const std::int64_t skipped = block.range.begin % noise::run_length;
  return numbers.call("view", {Shape{-1}})
      .part({skipped, skipped + block.range.size()})
      .as(block.place.widest());
}

/// See `ordinary`.
Tensor is_ordinary(const Tensor& values) { return values.call("abs").call("lt.Scalar", {1e30}); }

Tensor rounded(const Displacement& by, const Tensor& moved) {
  return by.rounded_to == Dtype::float64 ? moved : moved.as(type_of(by.rounded_to));
}

}  // namespace

Tensor components(const TensorDirection& direction, const Block& block) {
  const Tensor scale = block.point.call("abs").call("clamp_min", {direction.least});
  Tensor result = (direction.key ? draw(*direction.key, block) * scale : scale)
                      .zeroed_where(is_ordinary(block.point).call("logical_not"));
  const auto [begin, end] = block.range;
  const Range held{std::max(direction.held.begin, begin) - begin, std::min(direction.held.end, end) - begin};
  if (held.size() > 0) result.part(held).call("zero_");
  if (!direction.columns) return result;
  const Tensor column = result.positions(block.range).call("fmod.Scalar", {direction.width});
  return result.zeroed_where(column.call("lt.Scalar", {direction.columns->begin}))
      .zeroed_where(column.call("ge.Scalar", {direction.columns->end}));
}

Tensor displaced(const Displacement& by, const Block& block) {
  const Tensor& x = block.point;
  if (by.motion == Motion::step)
    return rounded(by, (by.factor == 1 ? x : x * by.factor) + components(by.direction, block) * by.reach);
  Tensor share = draw(by.direction.key.value(), block);
  if (by.motion != Motion::nudge) share = share.call("abs");
  if (by.motion == Motion::nudge_inwards) share = share.call("sub.Scalar", {0.5}) * 2;
  share = share * by.reach;
  // Not x * (1 - share), in which float32 would lose a share near its own rounding.
  Tensor moved = x - x * share;
  if (by.motion == Motion::shrink)
    moved = (share * by.direction.least).where(x.call("eq.Scalar", {0.0}), moved);
  return rounded(by, moved.where(is_ordinary(x), x));
}

Tensor added(const Displacement& by, const Block& block, const Tensor& addend) {
  return rounded(by, block.point + addend * by.reach);
}

Tensor zipped(Zip how, const Tensor& x, const Tensor& y) {
  const auto is_zero = [](const Tensor& values) { return values.call("eq.Scalar", {0.0}); };
  switch (how) {
    case Zip::sum:
      return x + y;
    case Zip::difference:
      return x - y;
    case Zip::product:
      return (x * y).zeroed_where(is_zero(x)).zeroed_where(is_zero(y));
    case Zip::mask:
      return x.zeroed_where(is_zero(y));
    case Zip::sign:
      break;
  }
  const Tensor size = x.call("abs");
  return x.where(is_zero(y), (size * -1).where(y.call("lt.Scalar", {0.0}), size));
}

double sum(Tensor terms, std::int64_t count) {
  constexpr std::int64_t fold = 16;
  while (count > fold) {
    const std::int64_t columns = (count + fold - 1) / fold;
    if (const std::int64_t lacking = columns * fold - count; lacking > 0)
      terms = terms.call("constant_pad_nd", {Shape{0, lacking}});
    terms = terms.call("view", {Shape{fold, columns}}).call("sum.dim_IntList", {Shape{0}});
    count = columns;
  }
  const Values rest = terms.values(count);
  return std::accumulate(rest.begin(), rest.end(), 0.0);
}

}  // namespace gradgate::aten
