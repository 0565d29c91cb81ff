#include "engines/cpu/backend.h"

#include <algorithm>
#include <stdexcept>

#include "engines/cpu/elements.h"
#include "engines/cpu/kernels.h"
#include "harness/base/phrase.h"
#include "harness/subject/errors.h"

namespace gradgate::cpu {
namespace {

using namespace engines;

class CpuBackend : public Backend {
 public:
  Description describe() const override {
    return {.device = phrase("this processor, with {}", vector_target()),
            .driver = phrase("Highway {}.{}", HWY_MAJOR, HWY_MINOR)};
  }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override {
    auto memory = std::make_unique<HostMemory>();
    memory->bytes = hwy::AllocateAligned<std::byte>(std::max<std::int64_t>(bytes, 1));
    if (!memory->bytes) {
      throw OutOfMemory(phrase("the cpu engine is out of memory: could not allocate {} bytes", bytes));
    }
    return memory;
  }

  void upload(Memory& memory, std::int64_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, static_cast<HostMemory&>(memory).bytes.get() + offset);
  }

  void download(Memory& memory, std::int64_t offset, std::span<std::byte> bytes) override {
    std::copy_n(static_cast<HostMemory&>(memory).bytes.get() + offset, bytes.size(), bytes.begin());
  }

  void run(const Map& map) override { cpu::run(map); }
  void run(const Reduce& reduce) override { cpu::run(reduce); }
  void run(const Scan& scan) override { cpu::run(scan); }
  void run(const Matmul& matmul) override { cpu::run(matmul); }
  void run(const Gather& gather) override { cpu::run(gather); }
  void run(const Scatter& scatter) override { cpu::run(scatter); }
};

}  // namespace

std::unique_ptr<Backend> open_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace gradgate::cpu
