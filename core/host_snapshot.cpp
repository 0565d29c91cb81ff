// Snapshots in host memory.
#include <bit>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "core/snapshot.h"
#include "core/vectorised.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gradgate {
namespace {

/// Touching a large block page by page would cost more than filling it. Other systems do without the hint.
void prefer_huge_pages([[maybe_unused]] void* begin, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t huge_page = 1 << 21;
  if (bytes >= 4 * huge_page && std::align(huge_page, huge_page, begin, bytes) != nullptr)
    madvise(begin, bytes, MADV_HUGEPAGE);
#endif
}

/// Memory that is filled once, from its start.
class Arena {
 public:
  explicit Arena(std::size_t bytes) : begin_(std::malloc(bytes + 1)) {
    if (begin_ == nullptr) throw std::bad_alloc();
    prefer_huge_pages(begin_, bytes);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { std::free(begin_); }

  template <class T>
  T* at(std::size_t offset) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(begin_) + offset);
  }

  /// Gives back all but the first bytes, which may move.
  void shrink(std::size_t bytes) {
    if (void* const moved = std::realloc(begin_, bytes + 1)) begin_ = moved;
  }

 private:
  void* begin_;
};

/// The upper half of a float, which is a bfloat16.
using UpperHalf = std::uint16_t;

/// The bytes for each value that hold all of them exactly.
std::size_t width_for(std::span<const double> values) {
  return vectorised([=] {
    std::uint64_t lost = 0;
    std::uint64_t bits = 0;
    for (const double value : values) {
      const double narrowed = static_cast<float>(value);
      lost |= std::bit_cast<std::uint64_t>(narrowed) ^ std::bit_cast<std::uint64_t>(value);
      bits |= std::bit_cast<std::uint32_t>(static_cast<float>(value));
    }
    return lost != 0 ? sizeof(double) : (bits & 0xFFFF) != 0 ? sizeof(float) : sizeof(UpperHalf);
  });
}

void narrow(std::span<const double> values, float* into) {
  vectorised([=] {
    for (std::size_t i = 0; i < values.size(); ++i) into[i] = static_cast<float>(values[i]);
  });
}

void narrow(std::span<const double> values, UpperHalf* into) {
  vectorised([=] {
    for (std::size_t i = 0; i < values.size(); ++i)
      into[i] = std::bit_cast<std::uint32_t>(static_cast<float>(values[i])) >> 16;
  });
}

void widen(const float* kept, std::span<double> values) {
  vectorised([=] {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = kept[i];
  });
}

void widen(const UpperHalf* kept, std::span<double> values) {
  vectorised([=] {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = std::bit_cast<float>(std::uint32_t{kept[i]} << 16);
  });
}

/// Each chunk is kept in the narrowest type that holds it.
class HostSnapshot final : public Snapshot {
 public:
  HostSnapshot(std::int64_t size, const ReadChunk& read) : size_(size), arena_(size * sizeof(double)) {
    Values scratch(std::min(size, chunk_size));
    for_each_chunk({0, size}, [&](Range range) {
      const std::span values = std::span(scratch).first(range.size());
      read(range.begin, values);
      const std::size_t width = width_for(values);
      if (width == sizeof(double)) std::ranges::copy(values, arena_.at<double>(bytes_));
      if (width == sizeof(float)) narrow(values, arena_.at<float>(bytes_));
      if (width == sizeof(UpperHalf)) narrow(values, arena_.at<UpperHalf>(bytes_));
      blocks_.push_back({bytes_, width});
      bytes_ += width * values.size();
    });
    arena_.shrink(bytes_);
  }

  std::int64_t size() const override { return size_; }

  void read(std::int64_t offset, std::span<double> values) const override {
    while (!values.empty()) {
      const Block& block = blocks_.at(offset / chunk_size);
      const std::int64_t within = offset % chunk_size;
      const std::span part = values.first(std::min(chunk_size - within, std::ssize(values)));
      if (block.width == sizeof(double))
        std::copy_n(arena_.at<double>(block.offset) + within, part.size(), part.begin());
      if (block.width == sizeof(float)) widen(arena_.at<float>(block.offset) + within, part);
      if (block.width == sizeof(UpperHalf)) widen(arena_.at<UpperHalf>(block.offset) + within, part);
      offset += std::ssize(part);
      values = values.subspan(part.size());
    }
  }

  std::span<const double> chunk(Range range, Values& scratch) const override {
    const Block& block = blocks_.at(range.begin / chunk_size);
    const std::int64_t within = range.begin % chunk_size;
    if (block.width == sizeof(double) && within + range.size() <= chunk_size)
      return {arena_.at<double>(block.offset) + within, static_cast<std::size_t>(range.size())};
    return Snapshot::chunk(range, scratch);
  }

  Summary summarise() const override {
    if (!summary_) summary_ = Snapshot::summarise();
    return *summary_;
  }

  std::optional<std::int64_t> first_difference(const Snapshot& other) const override {
    const auto* twin = dynamic_cast<const HostSnapshot*>(&other);
    return twin != nullptr && has_bits_of(*twin) ? std::nullopt : Snapshot::first_difference(other);
  }

 private:
  struct Block {
    std::size_t offset;
    std::size_t width;
    bool operator==(const Block&) const = default;
  };

  bool has_bits_of(const HostSnapshot& twin) const {
    return &twin == this || (size_ == twin.size_ && blocks_ == twin.blocks_ &&
                             std::memcmp(arena_.at<char>(0), twin.arena_.at<char>(0), bytes_) == 0);
  }

  std::int64_t size_;
  Arena arena_;
  std::size_t bytes_ = 0;
  std::vector<Block> blocks_;
  mutable std::optional<Summary> summary_;
};

}  // namespace

Held hold(std::int64_t size, const ReadChunk& read) { return std::make_shared<HostSnapshot>(size, read); }

Held hold(std::span<const double> values) {
  return hold(std::ssize(values), [&](std::int64_t offset, std::span<double> into) {
    std::copy_n(values.begin() + offset, into.size(), into.begin());
  });
}

}  // namespace gradgate
