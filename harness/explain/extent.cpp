#include "harness/explain/extent.h"

#include <algorithm>
#include <map>
#include <optional>

#include "harness/base/phrase.h"
#include "harness/slopes/thresholds.h"

namespace gradgate {
namespace {

/// A tensor seen as a matrix (leading axes by last axis), cut into blocks.
struct Grid {
  std::int64_t width;
  std::int64_t height;
  std::int64_t across;
  std::int64_t down;

  Grid(const Slot& slot, std::int64_t cells)
      : width(slot.shape.empty() ? 1 : slot.shape.back()),
        height(slot.size() / width),
        across(std::min(width, std::max(std::lround(std::sqrt(cells)), cells / height))),
        down(std::min(height, cells / across)) {}

  Range rows(std::int64_t block) const { return {block * height / down, (block + 1) * height / down}; }
  Range columns(std::int64_t block) const { return {block * width / across, (block + 1) * width / across}; }
  HeatMap blank() const { return {down, across, Values(down * across)}; }
};

Range hull(const std::optional<Range>& known, Range added) {
  return known ? Range{std::min(known->begin, added.begin), std::max(known->end, added.end)} : added;
}

/// Shrinks a range from both ends while `wrong` finds nothing in what is cut off.
template <class Wrong>
Range tighten(Range range, const Wrong& wrong) {
  for (std::int64_t cut = range.size() / 2; cut > 0; cut = cut == 1 ? 0 : (cut + 1) / 2) {
    if (cut < range.size() && !wrong(Range{range.begin, range.begin + cut})) range.begin += cut;
    if (cut < range.size() && !wrong(Range{range.end - cut, range.end})) range.end -= cut;
  }
  return range;
}

std::string describe_span(std::string_view noun, const std::string& first, const std::string& last) {
  return first == last ? phrase("{} {}", noun, first) : phrase("{}s {} to {}", noun, first, last);
}

std::string describe_box(const Slot& slot, const Grid& grid, Range rows, Range columns) {
  const auto column_span = [&](std::string_view noun) {
    return describe_span(noun, std::to_string(columns.begin), std::to_string(columns.end - 1));
  };
  if (rows.size() == grid.height && columns.size() == grid.width) return "scattered, or along the border";
  if (slot.shape.size() < 2) return "within " + column_span("element");
  const auto row_name = [&](std::int64_t row) {
    if (slot.shape.size() == 2) return std::to_string(row);
    return to_string(unravel(row, Shape(slot.shape.begin(), slot.shape.end() - 1)));
  };
  std::string row_span = "within " + describe_span("row", row_name(rows.begin), row_name(rows.end - 1));
  if (columns.size() == grid.width && rows.size() < grid.height) return row_span;
  if (rows.size() == grid.height) return "within " + column_span("column");
  return row_span + ", " + column_span("column");
}

/// A coarse map from one random block in each of its own, if all that have a slope are wrong. A fault in two
/// thirds of a tensor, the most that counts as local, seldom looks so.
template <class Look>
std::optional<HeatMap> wrong_throughout(const Slot& tensor, const Grid& fine, Key key, const Look& look) {
  const Grid coarse(tensor, 16);
  if (fine.down * fine.across <= 2 * coarse.down * coarse.across) return std::nullopt;
  const auto pick = [](Key from, std::int64_t place, std::int64_t few, std::int64_t many) {
    return (place * many + static_cast<std::int64_t>(from.bits() % many)) / few;
  };
  HeatMap map = coarse.blank();
  int live = 0;
  for (std::int64_t block = 0; block < std::ssize(map.error); ++block) {
    const Key own = key.fork(block);
    const SpotCheck seen = look(pick(own, block / coarse.across, coarse.down, fine.down),
                                pick(own.fork("across"), block % coarse.across, coarse.across, fine.across));
    if (!seen.wrong && seen.error < slack * seen.size) return std::nullopt;
    if (!seen.wrong) continue;  // It has no slope, or too little to tell.
    map.error[block] = seen.error / seen.size;
    ++live;
  }
  return live >= 12 ? std::optional(map) : std::nullopt;
}

}  // namespace

Extent map_extent(Point& point, std::size_t slot, const Judgement& whole, std::int64_t cells) {
  const Slot& tensor = point.rig.slots()[slot];
  const Grid grid(tensor, cells);
  const Key key = point.projector.direction_key(whole.direction);
  const auto look = [&](Range rows, Range columns) {
    Part part{slot, {rows.begin * grid.width + columns.begin, (rows.end - 1) * grid.width + columns.end}};
    if (columns.size() < grid.width) part.columns = columns;
    return spot_check(point.projector, {key, {part}}, point.predictions.along(key, part), whole.step,
                      1e-4 * whole.error * whole.size);
  };
  std::map<std::pair<std::int64_t, std::int64_t>, SpotCheck> blocks;
  const auto look_at_block = [&](std::int64_t down, std::int64_t across) {
    const auto [block, fresh] = blocks.try_emplace({down, across});
    if (fresh) block->second = look(grid.rows(down), grid.columns(across));
    return block->second;
  };
  if (const auto map = wrong_throughout(tensor, grid, key.fork("sample"), look_at_block)) return {*map, ""};

  Extent extent{grid.blank(), ""};
  std::optional<Range> rows;
  std::optional<Range> columns;
  std::int64_t live = 0;
  std::int64_t wrong = 0;
  for (std::int64_t down = 0; down < grid.down; ++down) {
    for (std::int64_t across = 0; across < grid.across; ++across) {
      const SpotCheck seen = look_at_block(down, across);
      const std::int64_t elements = grid.rows(down).size() * grid.columns(across).size();
      if (seen.size > 0) live += elements;
      if (!seen.wrong) continue;
      extent.map.error[down * grid.across + across] = seen.error / seen.size;
      wrong += elements;
      rows = hull(rows, grid.rows(down));
      columns = hull(columns, grid.columns(across));
    }
  }
  // In a coarse type a block may be too weak to show its error, so only a clear minority counts as local.
  if (wrong == 0 || 3 * wrong > 2 * live) return extent;

  const bool counted = grid.down == grid.height && grid.across == grid.width;
  if (!counted) {
    rows = tighten(*rows, [&](Range some) { return look(some, *columns).wrong; });
    columns = tighten(*columns, [&](Range some) { return look(*rows, some).wrong; });
  }
  extent.description = phrase("in {}{} of {} elements, {}", counted ? "" : "up to ",
                              std::min(wrong, rows->size() * columns->size()), tensor.size(),
                              describe_box(tensor, grid, *rows, *columns));
  return extent;
}

HeatMapper::HeatMapper(const Shape& shape, std::int64_t cells) {
  const Grid grid({.shape = shape}, cells);
  width_ = grid.width;
  height_ = grid.height;
  map_ = grid.blank();
}

void HeatMapper::mark(std::int64_t position, double error) {
  const std::int64_t down = ((position / width_ + 1) * map_.rows - 1) / height_;
  const std::int64_t across = ((position % width_ + 1) * map_.columns - 1) / width_;
  double& block = map_.error[down * map_.columns + across];
  block = std::max(block, error);
}

Extent extent_of(const Slot& slot, const WrongElement& element, std::int64_t cells) {
  HeatMapper mapper(slot.shape, cells);
  mapper.mark(element.position, element.judgement.error);
  return {mapper.map(), phrase("in 1 of {} elements", slot.size())};
}

}  // namespace gradgate
