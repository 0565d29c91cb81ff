#include "engines/engine.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "engines/normal_form.h"
#include "harness/base/phrase.h"

namespace gradgate::engines {
namespace {

/// Calls visit(view, indexed axis) on everything that a kernel reads, apart from its output.
template <class Visit>
void for_each_input(const Kernel& kernel, Visit visit) {
  if (auto* map = std::get_if<Map>(&kernel)) {
    for (const Operand& operand : std::span(map->in).first(map->operands())) {
      if (auto* view = std::get_if<View>(&operand)) visit(*view, {});
    }
  } else if (auto* reduce = std::get_if<Reduce>(&kernel)) {
    visit(reduce->in, {});
  } else if (auto* scan = std::get_if<Scan>(&kernel)) {
    visit(scan->in, {});
  } else if (auto* matmul = std::get_if<Matmul>(&kernel)) {
    visit(matmul->a, {});
    visit(matmul->b, {});
    if (matmul->addend) visit(*matmul->addend, {});
  } else if (auto* gather = std::get_if<Gather>(&kernel)) {
    visit(gather->in, gather->axis);
    visit(gather->index, {});
  } else if (auto* scatter = std::get_if<Scatter>(&kernel)) {
    visit(scatter->in, {});
    visit(scatter->index, {});
  }
}

}  // namespace

Buffer::Buffer(Engine& engine, std::int64_t bytes) : engine_(engine), bytes_(bytes) {
  const std::scoped_lock lock(engine.mutex_);
  resets_before_ = engine.resets_;
  memory_ = engine.backend().allocate(bytes);
  engine.buffers_.insert(this);
}

Buffer::~Buffer() {
  const std::scoped_lock lock(engine_.mutex_);
  engine_.buffers_.erase(this);
  memory_.reset();
}

Memory& Buffer::memory() const {
  if (memory_) return *memory_;
  throw std::logic_error(
      phrase("this tensor was made before reset {} of the {} engine, which freed its memory",
             resets_before_ + 1, engine_.name_));
}

void Buffer::drop_derived() {
  host_copy_ = std::vector<std::byte>();
  std::erase_if(packs_, [](const Pack& pack) { return !keyed_on_address(pack.cache); });
}

Engine::Engine(std::string name, std::function<std::unique_ptr<Backend>()> open)
    : name_(std::move(name)), open_(std::move(open)) {}

Backend& Engine::backend() {
  if (!backend_) backend_ = open_();
  return *backend_;
}

Description Engine::describe() {
  const std::scoped_lock lock(mutex_);
  try {
    return backend().describe();
  } catch (const std::runtime_error& error) {
    return {.unavailable = error.what()};
  }
}

Array Engine::allocate(Type type, const View& like) {
  auto buffer = std::make_shared<Buffer>(*this, like.count() * size_of(type));
  return {buffer, dense_view(buffer.get(), type, like)};
}

void Engine::check_range(const Buffer& buffer, std::int64_t offset, std::int64_t bytes) const {
  if (&buffer.engine_ != this) {
    throw std::invalid_argument(
        phrase("a tensor on the {} engine was given to the {} engine", buffer.engine_.name_, name_));
  }
  buffer.memory();
  if (offset < 0 || offset + bytes > buffer.bytes_) {
    throw std::invalid_argument(
        phrase("bytes {} to {} lie outside a buffer of {}", offset, offset + bytes, buffer.bytes_));
  }
}

void Engine::check_view(const View& view, IndexedAxis indexed) const {
  const std::int64_t reach = view.extent() + std::max<std::int64_t>(indexed.size - 1, 0) * indexed.stride;
  check_range(*view.buffer, view.offset * size_of(view.type), reach * size_of(view.type));
}

void Engine::write(Buffer& buffer, std::int64_t offset, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  check_range(buffer, offset, std::ssize(bytes));
  buffer.drop_derived();
  backend().upload(buffer.memory(), offset, bytes);
}

bool Engine::read(Buffer& buffer, std::int64_t offset, std::span<std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  check_range(buffer, offset, std::ssize(bytes));
  const std::int64_t skipped = offset - buffer.host_offset_;
  if (skipped >= 0 && skipped + std::ssize(bytes) <= std::ssize(buffer.host_copy_)) {
    std::copy_n(buffer.host_copy_.begin() + skipped, bytes.size(), bytes.begin());
    return false;
  }
  backend().download(buffer.memory(), offset, bytes);
  buffer.host_copy_.assign(bytes.begin(), bytes.end());
  buffer.host_offset_ = offset;
  return true;
}

void Engine::launch(const Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  launch_wrapped(kernel, [this](const Kernel& wrapped) { run(wrapped); });
}

void Engine::run(const Kernel& kernel) {
  std::optional<Kernel> normal = normal_form(kernel);
  if (!normal) return;
  const View& out = std::visit([](const auto& work) -> const View& { return work.out; }, *normal);
  const auto* scatter = std::get_if<Scatter>(&*normal);
  check_view(out, scatter ? scatter->axis : IndexedAxis{});
  for_each_input(*normal, [this](const View& view, IndexedAxis indexed) { check_view(view, indexed); });
  out.buffer->drop_derived();
  std::visit([this](const auto& work) { backend().run(work); }, *normal);
}

std::shared_ptr<Buffer> Engine::cached(WeightCache cache, const View& source,
                                       const std::function<std::shared_ptr<Buffer>()>& make) {
  const std::scoped_lock lock(mutex_);
  for (const Buffer::Pack& pack : source.buffer->packs_) {
    if (pack.cache == cache && pack.source == source) {
      ++cache_counts_.hits;
      return pack.buffer;
    }
  }
  ++cache_counts_.misses;
  std::shared_ptr<Buffer> made = make();
  source.buffer->packs_.push_back({cache, source, made});
  return made;
}

CacheCounts Engine::cache_counts() {
  const std::scoped_lock lock(mutex_);
  return cache_counts_;
}

void Engine::flush_caches() {
  const std::scoped_lock lock(mutex_);
  // Packs are buffers too, so freeing them inside the loop would change the set that it walks.
  std::vector<Buffer::Pack> dropped;
  for (Buffer* buffer : buffers_) {
    std::ranges::move(buffer->packs_, std::back_inserter(dropped));
    buffer->packs_.clear();
  }
}

void Engine::reset() {
  const std::scoped_lock lock(mutex_);
  flush_caches();
  for (Buffer* buffer : buffers_) {
    buffer->drop_derived();
    buffer->memory_.reset();
  }
  backend_.reset();
  ++resets_;
}

}  // namespace gradgate::engines
