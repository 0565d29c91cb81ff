#include "harness/subject/subject.h"

#include <gradgate/result.h>

#include "harness/base/phrase.h"

namespace gradgate {
namespace {

/// Asking for a small tensor's memory would cost more than it saves.
std::optional<MutableNumbers> memory_for(Subject& subject, std::size_t slot, Use use, Range range) {
  std::optional<MutableNumbers> memory = range.size() > chunk_size ? subject.memory(slot, use) : std::nullopt;
  return memory && range.end <= count_of(*memory) ? memory : std::nullopt;
}

void read_into(std::span<double> values, Subject& subject, std::size_t slot, Use use, std::int64_t offset) {
  use == Use::read ? subject.read(slot, offset, values) : subject.read_gradient(slot, offset, values);
}

SnapshotPtr hold_slot(Subject& subject, std::size_t slot, Use use, std::int64_t size) {
  if (const auto memory = memory_for(subject, slot, use, {0, size}))
    return hold(part_of(numbers_in(*memory), {0, size}));
  return hold(size, [&](std::int64_t offset, std::span<double> values) {
    read_into(values, subject, slot, use, offset);
  });
}

/// Calls `visit` with the place and the numbers of each chunk, for as long as it returns true.
template <class Visit>
bool read_chunks(Subject& subject, std::size_t slot, Use use, Range range, const Visit& visit) {
  const std::optional<MutableNumbers> memory = memory_for(subject, slot, use, range);
  bool goes_on = true;
  Values scratch;
  for_each_chunk(range, [&](Range chunk) {
    if (!goes_on) return;
    if (!memory) {
      scratch.resize(chunk.size());
      read_into(scratch, subject, slot, use, chunk.begin);
    }
    goes_on = visit(chunk, numbers_in(memory ? part_of(*memory, chunk) : MutableNumbers(scratch)));
  });
  return goes_on;
}

/// Has `fill` set the cells of each chunk.
template <class Fill>
void write_chunks(Subject& subject, std::size_t slot, Range range, Route route, const Fill& fill) {
  if (const auto memory = memory_for(subject, slot, Use::write, range)) {
    for_each_chunk(range, [&](Range chunk) { fill(chunk, part_of(*memory, chunk)); });
    return subject.write(slot, 0, {}, route);
  }
  Values scratch;
  for_each_chunk(range, [&](Range chunk) {
    scratch.resize(chunk.size());
    fill(chunk, MutableNumbers(scratch));
    subject.write(slot, chunk.begin, scratch, route);
  });
}

}  // namespace

SnapshotPtr Subject::snapshot(std::size_t slot, std::int64_t size) {
  return hold_slot(*this, slot, Use::read, size);
}

SnapshotPtr Subject::snapshot_gradient(std::size_t slot, std::int64_t size) {
  return hold_slot(*this, slot, Use::read_gradient, size);
}

bool Subject::holds(std::size_t slot, const Snapshot& point) {
  Values kept;
  return read_chunks(*this, slot, Use::read, {0, point.size()}, [&](Range chunk, const Numbers& found) {
    return same_bits(found, point.numbers(chunk, kept));
  });
}

void Subject::restore(std::size_t slot, const Snapshot& point, Range range, Route route) {
  Values kept;
  write_chunks(*this, slot, range, route,
               [&](Range chunk, const MutableNumbers& cells) { convert(point.numbers(chunk, kept), cells); });
}

void Subject::displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route) {
  Values kept;
  write_chunks(*this, slot, by.direction.range, route, [&](Range chunk, const MutableNumbers& cells) {
    by.apply(chunk.begin, point.numbers(chunk, kept), cells);
  });
}

Values Subject::project_gradient(std::size_t slot, const Snapshot& point,
                                 std::span<const TensorDirection> directions) {
  Values sums(directions.size());
  Values kept;
  read_chunks(*this, slot, Use::read_gradient, directions.front().range,
              [&](Range chunk, const Numbers& gradient) {
                const Numbers base = point.numbers(chunk, kept);
                for (std::size_t i = 0; i < directions.size(); ++i)
                  sums[i] += directions[i].slope(chunk.begin, base, gradient);
                return true;
              });
  return sums;
}

void Subject::replace_input(std::size_t /*slot*/, const Shape& /*shape*/,
                            std::span<const double> /*values*/) {
  throw Unsupported("this kind of case takes inputs only in the shapes of its examples");
}

std::vector<Finding> Subject::audit_custom_operators(const Pass& /*pass*/) { return {}; }

void Subject::variant(std::string_view name, const Pass& /*pass*/) {
  throw Unsupported(phrase("this kind of case has no way to run as \"{}\"", name));
}

std::vector<Values> ForwardMode::push_forward(const Pass& pass, std::size_t slots, std::size_t slot,
                                              const Snapshot& point, const TensorDirection& direction) {
  std::vector<Values> tangents(slots);
  tangents[slot].resize(point.size());
  direction.components(0, values_of(point), tangents[slot]);
  return jacobian_vector_product(pass, tangents);
}

}  // namespace gradgate
