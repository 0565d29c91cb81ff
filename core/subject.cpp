#include "core/subject.h"

#include "core/magnitude.h"
#include "core/phrase.h"

namespace gradgate {
namespace {

/// Arithmetic makes several passes, so it takes a chunk in tiles that stay in the innermost cache.
template <class Visit>
void for_each_tile(Range chunk, std::span<double> values, const Visit& visit) {
  constexpr std::int64_t tile_size = 1024;
  for (std::int64_t begin = chunk.begin; begin < chunk.end; begin += tile_size) {
    const Range tile{begin, std::min(begin + tile_size, chunk.end)};
    visit(tile, values.subspan(begin - chunk.begin, tile.size()));
  }
}

}  // namespace

Held Subject::snapshot(std::size_t slot, std::int64_t size) {
  return hold(size, [&](std::int64_t offset, std::span<double> values) { read(slot, offset, values); });
}

Held Subject::snapshot_gradient(std::size_t slot, std::int64_t size) {
  return hold(size,
              [&](std::int64_t offset, std::span<double> values) { read_gradient(slot, offset, values); });
}

bool Subject::holds(std::size_t slot, const Snapshot& point) {
  bool same = true;
  Values found;
  Values kept;
  for_each_chunk({0, point.size()}, [&](Range chunk) {
    if (!same) return;
    found.resize(chunk.size());
    read(slot, chunk.begin, found);
    same = identical(found, point.chunk(chunk, kept));
  });
  return same;
}

void Subject::restore(std::size_t slot, const Snapshot& point, Range range, Route route) {
  Values kept;
  for_each_chunk(range, [&](Range chunk) { write(slot, chunk.begin, point.chunk(chunk, kept), route); });
}

void Subject::displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route) {
  Values kept;
  Values moved;
  for_each_chunk(by.course.range, [&](Range chunk) {
    moved.resize(chunk.size());
    for_each_tile(chunk, moved, [&](Range tile, std::span<double> part) {
      by.apply(tile.begin, point.chunk(tile, kept), part);
    });
    write(slot, chunk.begin, moved, route);
  });
}

Values Subject::project_gradient(std::size_t slot, const Snapshot& point, std::span<const Course> courses) {
  Values sums(courses.size());
  Values kept;
  Values gradient;
  Values components;
  for_each_chunk(courses.front().range, [&](Range chunk) {
    gradient.resize(chunk.size());
    read_gradient(slot, chunk.begin, gradient);
    for_each_tile(chunk, gradient, [&](Range tile, std::span<double> part) {
      const std::span base = point.chunk(tile, kept);
      components.resize(tile.size());
      for (std::size_t i = 0; i < courses.size(); ++i) {
        courses[i].components(tile.begin, base, components);
        sums[i] += slope_along(part, components);
      }
    });
  });
  return sums;
}

void Subject::replace_input(std::size_t /*slot*/, const Shape& /*shape*/,
                            std::span<const double> /*values*/) {
  throw Unsupported("this kind of case takes inputs only in the shapes of its examples");
}

void Subject::variant(std::string_view name, const Pass& /*pass*/) {
  throw Unsupported(phrase("this kind of case has no way to run as \"{}\"", name));
}

std::vector<Values> ForwardMode::push_forward(const Pass& pass, std::size_t slots, std::size_t slot,
                                              const Snapshot& point, const Course& course) {
  std::vector<Values> tangents(slots);
  tangents[slot].resize(point.size());
  course.components(0, values_of(point), tangents[slot]);
  return jacobian_vector_product(pass, tangents);
}

}  // namespace gradgate
