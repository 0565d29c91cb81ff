// An engine: a backend, with the residency and the weight caches of its buffers. Thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "engines/backend.h"
#include "engines/tampering.h"

namespace gradgate::engines {

class Engine;

/// Device memory, and what was derived from its present contents. Must not outlive its engine.
class Buffer {
 public:
  Buffer(Engine& engine, std::int64_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  Engine& engine() const { return engine_; }
  std::int64_t bytes() const { return bytes_; }
  /// Throws std::logic_error, naming the reset, if the engine was reset since this buffer was made.
  Memory& memory() const;

 private:
  friend class Engine;

  struct Pack {
    WeightCache cache;
    View source;
    std::shared_ptr<Buffer> buffer;
  };

  void drop_derived();

  Engine& engine_;
  std::int64_t bytes_;
  std::int64_t resets_before_ = 0;
  std::unique_ptr<Memory> memory_;
  std::vector<std::byte> host_copy_;  ///< The bytes that were last read, from host_offset_ on.
  std::int64_t host_offset_ = 0;
  std::vector<Pack> packs_;
};

/// A view that keeps its buffer alive.
struct Array {
  std::shared_ptr<Buffer> buffer;
  View view;
};

struct CacheCounts {
  std::int64_t hits = 0;
  std::int64_t misses = 0;
};

class Engine {
 public:
  /// `open` is called at first use, and again after a reset. It throws if there is no device.
  Engine(std::string name, std::function<std::unique_ptr<Backend>()> open);

  Description describe();
  /// A new row-major array with the shape of `like`, and undefined contents.
  Array allocate(Type type, const View& like);

  void write(Buffer& buffer, std::int64_t offset, std::span<const std::byte> bytes);
  /// Returns whether it had to download: the last range read stays on the host until the buffer is written.
  bool read(Buffer& buffer, std::int64_t offset, std::span<std::byte> bytes);

  /// Throws std::invalid_argument for a view that leaves its buffer, or that belongs to another engine.
  void launch(const Kernel& kernel);

  /// What `make` derives from `source`, kept until a write to its buffer or a flush.
  std::shared_ptr<Buffer> cached(WeightCache cache, const View& source,
                                 const std::function<std::shared_ptr<Buffer>()>& make);
  CacheCounts cache_counts();
  void flush_caches();

  /// Closes the backend and frees all its memory. Buffers made before are refused from then on.
  void reset();

 private:
  friend class Buffer;

  Backend& backend();
  void run(const Kernel& kernel);
  void check_range(const Buffer& buffer, std::int64_t offset, std::int64_t bytes) const;
  void check_view(const View& view, IndexedAxis indexed = {}) const;

  std::string name_;
  std::function<std::unique_ptr<Backend>()> open_;
  std::recursive_mutex mutex_;
  std::unique_ptr<Backend> backend_;
  std::unordered_set<Buffer*> buffers_;
  std::int64_t resets_ = 0;
  CacheCounts cache_counts_;
};

}  // namespace gradgate::engines
