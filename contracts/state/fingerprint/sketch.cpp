#include "contracts/state/fingerprint/sketch.h"

#include <charconv>

#include "harness/base/phrase.h"

namespace gradgate::fingerprints {

double with_digits(double value, int digits) {
  const std::string text = phrase("{:.{}e}", value, digits - 1);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

void Sketch::add(const std::string& name, std::int64_t offset, std::span<const double> values, double mask) {
  Values weights(values.size());
  draw(Key(0).fork("projection").fork(name), offset, weights);
  // Tensors of one element must not all land in one sum.
  const std::size_t first = Key(0).fork(name).bits() % sums_.size() + offset;
  // Local sums, apart for each lane, let the compiler vectorise the loop.
  decltype(sums_) sums{};
  decltype(sums_) squares{};
  for (std::size_t start = 0; start < values.size(); start += sums.size()) {
    for (std::size_t lane = 0; lane < std::min(sums.size(), values.size() - start); ++lane) {
      const double given = values[start + lane];
      const double value = std::abs(given) >= mask ? std::copysign(11.0, given) : given;
      sums[lane] += weights[start + lane] * value;
      squares[lane] += value * value;
    }
  }
  for (std::size_t lane = 0; lane < sums.size(); ++lane) {
    sums_[(first + lane) % sums.size()] += sums[lane];
    square_ += squares[lane];
  }
}

void Sketch::add(const std::string& name, const Snapshot& values, double factor) {
  Values chunk;
  for_each_chunk({0, values.size()}, [&](Range range) {
    chunk.resize(range.size());
    values.read(range.begin, chunk);
    for (double& value : chunk) value *= factor;
    add(name, range.begin, chunk);
  });
}

Sketch& Sketch::operator+=(const Sketch& other) {
  for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += other.sums_[i];
  square_ += other.square_;
  return *this;
}

bool Sketch::is_zero() const {
  return std::ranges::all_of(sums_, [](double sum) { return sum == 0; });
}

double Sketch::distance(const Sketch& other) const {
  double square = 0;
  for (std::size_t i = 0; i < sums_.size(); ++i) square += std::pow(sums_[i] - other.sums_[i], 2);
  return std::sqrt(square);
}

Projection Sketch::projection(const std::string& name, double tolerance, int count) const {
  if (!std::isfinite(square_) || !std::isfinite(tolerance))
    return {.name = name, .values = Values(count, NAN)};
  Projection made{.name = name, .tolerance = with_digits(tolerance, 1), .norm = with_digits(norm(), 2)};
  for (const double sign : {1, -1}) {
    double sum = 0;
    for (std::size_t i = 0; i < sums_.size(); ++i) sum += i % 2 == 0 ? sums_[i] : sign * sums_[i];
    // The last digit is worth less than a fifth of the tolerance.
    const double digits = std::floor(std::log10(std::abs(sum))) - std::floor(std::log10(tolerance / 5)) + 1;
    made.values.push_back(digits >= 1 ? with_digits(sum, static_cast<int>(std::min(digits, 17.0))) : 0);
  }
  made.values.resize(count);
  return made;
}

}  // namespace gradgate::fingerprints
