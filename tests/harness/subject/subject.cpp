// The bulk verbs give the same in a tensor's own memory as through chunks of doubles.
#include <rapidcheck.h>

#include <boost/test/unit_test.hpp>

#include "toy.h"

using namespace gradgate;

namespace {

constexpr std::int64_t width = 300;
constexpr std::int64_t size = (chunk_size / width + 5) * width;

/// One tensor of type T, which is its own gradient.
template <class T>
class Tensor : public toy::Subject {
 public:
  Tensor(const Values& values, bool shows_memory)
      : toy::Subject({}, Dtype::float64), cells_(values.begin(), values.end()), shows_memory_(shows_memory) {}

  void read(std::size_t /*slot*/, std::int64_t offset, std::span<double> values) override {
    copied += std::ssize(values);
    for (double& value : values) value = static_cast<double>(cells_[offset++]);
  }
  void write(std::size_t /*slot*/, std::int64_t offset, std::span<const double> values,
             Route /*route*/) override {
    copied += std::ssize(values);
    ++writes;
    for (const double value : values) cells_[offset++] = static_cast<T>(value);
  }
  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    read(slot, offset, values);
  }
  std::optional<MutableNumbers> memory(std::size_t /*slot*/, Use /*use*/) override {
    return shows_memory_ ? std::optional<MutableNumbers>(std::span(cells_)) : std::nullopt;
  }
  Numbers numbers() const { return std::span(cells_); }

  std::int64_t copied = 0;
  int writes = 0;

 private:
  std::vector<T> cells_;
  bool shows_memory_;
};

TensorDirection any_course() {
  TensorDirection direction{.key = Key(*rc::gen::arbitrary<std::uint64_t>()), .least = 0.25, .width = width};
  direction.range = {*rc::gen::inRange<std::int64_t>(0, width),
                     size - *rc::gen::inRange<std::int64_t>(0, width)};
  if (*rc::gen::arbitrary<bool>()) direction.held = {700, *rc::gen::inRange<std::int64_t>(700, size)};
  if (*rc::gen::arbitrary<bool>()) direction.columns = {3, *rc::gen::inRange<std::int64_t>(4, width + 1)};
  return direction;
}

template <class T>
void agrees_with_chunks(const Values& values) {
  Tensor<T> direct(values, true);
  Tensor<T> chunked(values, false);
  const SnapshotPtr point = direct.snapshot(0, size);
  RC_ASSERT(!point->first_difference(*chunked.snapshot(0, size)));

  const Displacement by{
      .motion = *rc::gen::element(Motion::step, Motion::shrink, Motion::nudge, Motion::add),
      .direction = any_course(),
      .reach = 0.125,
      .rounded_to = *rc::gen::element(Dtype::float64, Dtype::float32, Dtype::float16, Dtype::bfloat16),
      .addend = point};
  for (Tensor<T>* tensor : {&direct, &chunked}) tensor->displace(0, *point, by, Route::raw);
  RC_ASSERT(same_bits(direct.numbers(), chunked.numbers()));
  RC_ASSERT(direct.writes == 1);
  RC_ASSERT(!direct.holds(0, *point));
  RC_ASSERT(same_bits(direct.project_gradient(0, *point, {&by.direction, 1}),
                      chunked.project_gradient(0, *point, {&by.direction, 1})));

  direct.restore(0, *point, by.direction.range, Route::raw);
  RC_ASSERT(direct.holds(0, *point));
  RC_ASSERT(direct.copied == 0);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(bulk_verbs)

BOOST_AUTO_TEST_CASE(memory_and_chunks_give_the_same_bits_in_every_type) {
  Values values = toy::random_values(size, 1);
  values[400] = 0;
  values[500] = -INFINITY;
  BOOST_TEST(rc::check([&] {
    const auto check = *rc::gen::element(&agrees_with_chunks<double>, &agrees_with_chunks<float>,
                                         &agrees_with_chunks<Bfloat>);
    check(values);
  }));
}

BOOST_AUTO_TEST_CASE(a_course_follows_its_formula) {
  const Values point = toy::random_values(size, 1);
  const Values gradient = toy::random_values(size, 2);
  BOOST_TEST(rc::check([&] {
    const TensorDirection direction = any_course();
    Values expected(size);
    draw(*direction.key, 0, expected);
    for (std::int64_t i = 0; i < size; ++i) {
      const Range columns = direction.columns.value_or(Range{0, width});
      const bool held = i >= direction.held.begin && i < direction.held.end;
      const bool moves = !held && i % width >= columns.begin && i % width < columns.end;
      expected[i] = moves ? expected[i] * std::max(std::abs(point[i]), direction.least) : 0;
    }
    Values components(size);
    direction.components(0, point, components);
    RC_ASSERT(same_bits(components, expected));
    RC_ASSERT(std::abs(direction.slope(0, point, gradient) - dot(gradient, expected)) < 1e-9);
  }));
}

BOOST_AUTO_TEST_SUITE_END()
