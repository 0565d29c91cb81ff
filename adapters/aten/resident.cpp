#include "adapters/aten/resident.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/subject/magnitude.h"

namespace gradgate::aten {
namespace {

/// Bounds the temporaries on the device.
constexpr std::int64_t block_size = 1 << 22;

/// A view if the tensor is contiguous, and otherwise a copy.
Tensor flat(const Resident& resident) { return resident.tensor.call("contiguous").call("view", {Shape{-1}}); }

double number(const Tensor& single) { return single.values(1).front(); }

bool any(const Tensor& truths) { return number(truths.call("any")) != 0; }

std::int64_t count(const Tensor& truths) { return static_cast<std::int64_t>(number(truths.call("sum"))); }

std::int64_t first_largest(const Tensor& values, const Block& block) {
  return block.range.begin + static_cast<std::int64_t>(number(values.call("argmax")));
}

/// Finite, too small to be a mask, and far enough from 0 for float32 to divide by. The host knows the rules
/// for the rest.
bool is_plain(double size) { return size == 0 || (size > 1e-30 && size < 512); }

class DeviceSnapshot final : public Snapshot {
 public:
  DeviceSnapshot(const Resident& source, std::int64_t size)
      : kept_{source.contiguous ? flat(source).call("clone") : flat(source), source.place, source.dtype},
        size_(size) {}

  /// Null unless `snapshot` lies there.
  static const DeviceSnapshot* in(const Snapshot& snapshot, const Place& place) {
    const auto* own = dynamic_cast<const DeviceSnapshot*>(&snapshot);
    return own && own->kept_.place == place ? own : nullptr;
  }

  /// Null unless `snapshot` lies beside `resident`, in the same type.
  static const DeviceSnapshot* beside(const Snapshot& snapshot, const Resident& resident) {
    const DeviceSnapshot* own = in(snapshot, resident.place);
    return own && own->kept_.dtype == resident.dtype ? own : nullptr;
  }

  std::int64_t size() const override { return size_; }
  void read(std::int64_t offset, std::span<double> values) const override {
    kept_.tensor.read(offset, values);
  }

  Summary summarise() const override {
    const std::optional<double> largest = plain_largest();
    if (!largest) return Snapshot::summarise();
    Summary summary{.largest = *largest};
    if (*largest == 0) return summary;
    double squares = 0;
    for_each_block({0, size_}, [&](const Block& block) {
      const Tensor share = block.point * (1 / *largest);
      squares += sum(share * share, block.range.size());
      const Tensor nonzero = block.point.call("ne.Scalar", {0.0});
      if (summary.nonzero.count == 0) summary.nonzero.first = first_largest(nonzero.as(int32), block);
      summary.nonzero.count += count(nonzero);
    });
    summary.norm = *largest * std::sqrt(squares);
    summary.level = summary.norm / std::sqrt(static_cast<double>(size_));
    return summary;
  }

  Gap compare(const Snapshot& actual, double level, double tolerance) const override {
    const DeviceSnapshot* twin = beside(actual, kept_);
    if (!twin || !is_plain(level) || level == 0 || !plain_largest() || !twin->plain_largest())
      return Snapshot::compare(actual, level, tolerance);
    Gap gap;
    double squares = 0;
    for_each_block({0, size_}, [&](const Block& block) {
      const Tensor error = (block.point - twin->tensor().part(block.range)).call("abs");
      const auto over = [&](double share) {
        return error.call("div.Tensor", {(block.point.call("abs") * share).call("clamp_min", {level})});
      };
      const Tensor deviations = over(1);
      if (const double worst = number(deviations.call("max")); worst > gap.worst)
        gap = {worst, first_largest(deviations, block), gap.beyond};
      gap.beyond += count(deviations.call("gt.Scalar", {std::min(tolerance, gap.worst)}));
      const Tensor shares = over(1.0 / 64);
      squares += sum(shares * shares, block.range.size());
    });
    gap.overall = std::sqrt(squares / static_cast<double>(size_));
    return gap;
  }

  double typical() const override {
    // Where a sample finds few numbers, they are sought in order. Only parts that hold some are fetched.
    Range fetched;
    Values window;
    std::int64_t next = 0;
    return typical_magnitude(size_, [&](std::int64_t position) {
      if (std::exchange(next, position + 1) != position) return at(position);
      if (position < fetched.begin || position >= fetched.end) {
        fetched = {position, std::min(position + chunk_size, size_)};
        window.assign(fetched.size(), 0);
        if (any(kept_.tensor.part(fetched))) read(position, window);
      }
      return window[position - fetched.begin];
    });
  }

  std::optional<std::int64_t> first_difference(const Snapshot& other) const override {
    const DeviceSnapshot* twin = beside(other, kept_);
    if (!twin) return Snapshot::first_difference(other);
    std::optional<std::int64_t> found;
    for_each_block({0, size_}, [&](const Block& block) {
      if (found) return;
      const Tensor theirs = twin->tensor().part(block.range);
      const Tensor both_nan = block.point.call("isnan").call("logical_and", {theirs.call("isnan")});
      const Tensor differs = block.point.call("ne.Tensor", {theirs}).zeroed_where(both_nan);
      if (any(differs)) found = first_largest(differs.as(int32), block);
    });
    return found;
  }

  double project(const Snapshot& point, const TensorDirection& direction) const override {
    const DeviceSnapshot* base = beside(point, kept_);
    return base ? base->slopes(kept_.tensor, {&direction, 1}).front() : Snapshot::project(point, direction);
  }

  SnapshotPtr along(const TensorDirection& direction) const override {
    return mapped([&](const Block& block) { return components(direction, block); });
  }

  SnapshotPtr zip(Zip how, const Snapshot& other) const override {
    return mapped([&](const Block& block) { return zipped(how, block.point, part_for(block, other)); });
  }

  Values sums(std::int64_t width, bool by_row) const override {
    if (by_row && width == size_) {
      double total = 0;
      for_each_block({0, size_}, [&](const Block& block) { total += sum(block.point, block.range.size()); });
      return {total};
    }
    const Tensor matrix = tensor().as(kept_.place.widest()).call("view", {Shape{-1, width}});
    return matrix.call("sum.dim_IntList", {Shape{by_row ? 1 : 0}}).values(by_row ? size_ / width : width);
  }

  const Tensor& tensor() const { return kept_.tensor; }

  /// What a snapshot holds in the range of a block, in the block's place and type.
  static Tensor part_for(const Block& block, const Snapshot& snapshot) {
    const Type type = block.place.widest();
    if (const DeviceSnapshot* own = in(snapshot, block.place))
      return own->tensor().part(block.range).as(type);
    Values scratch;
    return block.point.vector_of(snapshot.chunk(block.range, scratch), type);
  }

  bool has_bits_of(const Resident& other) const {
    const std::int64_t bits = kept_.dtype == Dtype::float64   ? int64
                              : kept_.dtype == Dtype::float32 ? int32
                                                              : int16;
    return !any(
        tensor().call("view.dtype", {bits}).call("ne.Tensor", {flat(other).call("view.dtype", {bits})}));
  }

  template <class Visit>
  void for_each_block(Range range, const Visit& visit) const {
    for (std::int64_t begin = range.begin; begin < range.end; begin += block_size) {
      const Range part{begin, std::min(begin + block_size, range.end)};
      visit(Block{kept_.place, part, tensor().part(part).as(kept_.place.widest())});
    }
  }

  /// The dot product of a flat gradient with each direction from this point.
  Values slopes(const Tensor& gradient, std::span<const TensorDirection> directions) const {
    Values sums(directions.size());
    for_each_block(directions.front().range, [&](const Block& block) {
      for (std::size_t i = 0; i < directions.size(); ++i) {
        const Tensor along = components(directions[i], block);
        const Tensor terms =
            (along * gradient.part(block.range)).zeroed_where(along.call("eq.Scalar", {0.0}));
        sums[i] += sum(terms, block.range.size());
      }
    });
    return sums;
  }

 private:
  template <class Formula>
  SnapshotPtr mapped(const Formula& formula) const {
    const Place& place = kept_.place;
    const Dtype widest = place.has_float64 ? Dtype::float64 : Dtype::float32;
    const auto made =
        std::make_shared<DeviceSnapshot>(Resident{tensor().as(place.widest()), place, widest}, size_);
    for_each_block({0, size_}, [&](const Block& block) {
      made->tensor().part(block.range).call("copy_", {formula(block)});
    });
    return made;
  }

  std::optional<double> plain_largest() const {
    const double largest = number(tensor().call("abs").call("max"));
    return is_plain(largest) ? std::optional(largest) : std::nullopt;
  }

  Resident kept_;
  std::int64_t size_;
};

/// A slot's tensor or gradient, and a point that lies beside it.
struct Pair {
  Resident resident;
  const DeviceSnapshot* point;
};

/// `find` is called only if the point is on a device at all.
template <class Find>
std::optional<Pair> pair_with(const Snapshot& point, const Find& find) {
  const std::optional<Resident> found = dynamic_cast<const DeviceSnapshot*>(&point) ? find() : std::nullopt;
  const DeviceSnapshot* base = found ? DeviceSnapshot::beside(point, *found) : nullptr;
  return base ? std::optional(Pair{*found, base}) : std::nullopt;
}

/// Lets `change` write to the tensor in row-major order, whatever its strides.
template <class Change>
void edit(const Resident& target, const Change& change) {
  const Tensor elements = flat(target);
  change(elements);
  if (!target.contiguous) target.tensor.call("copy_", {elements.call("view_as", {target.tensor})});
}

}  // namespace

SnapshotPtr ResidentSubject::snapshot(std::size_t slot, std::int64_t size) {
  const std::optional<Resident> source = size > chunk_size ? resident(slot, false) : std::nullopt;
  return source ? std::make_shared<DeviceSnapshot>(*source, size) : Subject::snapshot(slot, size);
}

SnapshotPtr ResidentSubject::snapshot_gradient(std::size_t slot, std::int64_t size) {
  const std::optional<Resident> source = size > chunk_size ? resident(slot, true) : std::nullopt;
  return source ? std::make_shared<DeviceSnapshot>(*source, size) : Subject::snapshot_gradient(slot, size);
}

bool ResidentSubject::holds(std::size_t slot, const Snapshot& point) {
  const auto pair = pair_with(point, [&] { return resident(slot, false); });
  return pair ? pair->point->has_bits_of(pair->resident) : Subject::holds(slot, point);
}

void ResidentSubject::restore(std::size_t slot, const Snapshot& point, Range range, Route route) {
  const auto pair = pair_with(point, [&] { return resident(slot, false); });
  if (!pair) return Subject::restore(slot, point, range, route);
  edit(pair->resident, [&](const Tensor& elements) {
    elements.part(range).call("copy_", {pair->point->tensor().part(range)});
  });
  write(slot, 0, {}, route);  // Tells the framework, if the route does.
}

void ResidentSubject::displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route) {
  const auto pair = pair_with(point, [&] { return resident(slot, false); });
  if (!pair) return Subject::displace(slot, point, by, route);
  edit(pair->resident, [&](const Tensor& elements) {
    pair->point->for_each_block(by.direction.range, [&](const Block& block) {
      const Tensor moved = by.motion == Motion::add
                               ? added(by, block, DeviceSnapshot::part_for(block, *by.addend))
                               : displaced(by, block);
      elements.part(block.range).call("copy_", {moved});
    });
  });
  write(slot, 0, {}, route);
}

Values ResidentSubject::project_gradient(std::size_t slot, const Snapshot& point,
                                         std::span<const TensorDirection> directions) {
  const auto pair = pair_with(point, [&] { return resident(slot, true); });
  if (!pair) return Subject::project_gradient(slot, point, directions);
  return pair->point->slopes(flat(pair->resident), directions);
}

}  // namespace gradgate::aten
