// Snapshots in host memory.
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "harness/subject/snapshot.h"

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

/// Each chunk is kept in the narrowest type that holds it.
class HostSnapshot final : public Snapshot {
 public:
  /// `source` gives the numbers of each chunk, none of which takes more than `widest` bytes.
  template <class Source>
  HostSnapshot(std::int64_t size, std::size_t widest, const Source& source)
      : size_(size), arena_(size * widest) {
    std::size_t bytes = 0;
    for_each_chunk({0, size}, [&](Range range) {
      const Numbers numbers = source(range);
      const Block& block = blocks_.emplace_back(Block{bytes, least_width(numbers)});
      convert(numbers, cells_of(block, range.size()));
      bytes += block.width * range.size();
    });
    arena_.shrink(bytes);
  }

  std::int64_t size() const override { return size_; }

  void read(std::int64_t offset, std::span<double> values) const override {
    while (!values.empty()) {
      const std::int64_t count = std::min(chunk_size - offset % chunk_size, std::ssize(values));
      convert(within_block({offset, offset + count}), values.first(count));
      offset += count;
      values = values.subspan(count);
    }
  }

  Numbers numbers(Range range, Values& scratch) const override {
    const bool in_one_block = range.size() > 0 && range.begin % chunk_size + range.size() <= chunk_size;
    return in_one_block ? within_block(range) : Snapshot::numbers(range, scratch);
  }

  Summary summarise() const override {
    if (!summary_) summary_ = Snapshot::summarise();
    return *summary_;
  }

 private:
  struct Block {
    std::size_t offset;
    std::size_t width;
  };

  MutableNumbers cells_of(const Block& block, std::size_t count) const {
    if (block.width == sizeof(double)) return std::span(arena_.at<double>(block.offset), count);
    if (block.width == sizeof(float)) return std::span(arena_.at<float>(block.offset), count);
    return std::span(arena_.at<Bfloat>(block.offset), count);
  }

  Numbers within_block(Range range) const {
    const std::int64_t within = range.begin % chunk_size;
    const Range place{within, within + range.size()};
    return part_of(numbers_in(cells_of(blocks_.at(range.begin / chunk_size), place.end)), place);
  }

  std::int64_t size_;
  Arena arena_;
  std::vector<Block> blocks_;
  mutable std::optional<Summary> summary_;
};

}  // namespace

SnapshotPtr hold(std::int64_t size, const ReadChunk& read) {
  Values scratch(std::min(size, chunk_size));
  return std::make_shared<HostSnapshot>(size, sizeof(double), [&](Range range) {
    const std::span values = std::span(scratch).first(range.size());
    read(range.begin, values);
    return numbers_in(values);
  });
}

SnapshotPtr hold(const Numbers& numbers) {
  const std::size_t width = std::visit([]<class T>(std::span<T>) { return sizeof(T); }, numbers);
  return std::make_shared<HostSnapshot>(count_of(numbers), width,
                                        [&](Range range) { return part_of(numbers, range); });
}

}  // namespace gradgate
