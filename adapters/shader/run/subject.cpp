#include "adapters/shader/run/subject.h"

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <utility>

#include "adapters/shader/run/audit.h"
#include "adapters/shader/run/loops.h"
#include "adapters/shader/run/machine.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

void require_inside(const Tensor& tensor, std::int64_t offset, std::int64_t count) {
  if (offset < 0 || offset + count > tensor.size()) {
    throw std::out_of_range(
        phrase("elements {} to {} lie outside a tensor of {}", offset, offset + count, tensor.size()));
  }
}

/// Every pass starts from zeroed buffers, so that a fault of memory fails `memory`, and does not also make
/// forward unrepeatable for the other contracts.
class ShaderSubject final : public Subject, MemoryAudit {
 public:
  ShaderSubject(std::shared_ptr<const Program> program, const Build& build)
      : program_(std::move(program)), machine_(*program_), values_(program_->initial_values(build)) {
    for (const std::size_t index : program_->all(Use::slot)) slots_.push_back(tensor(index).slot());
    require_whole_loops(*program_);
  }

  std::vector<Slot> slots() override { return slots_; }

  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    std::ranges::copy(tensor(slot).element.decode(bytes_of(slot, offset, std::ssize(values))),
                      values.begin());
  }

  void write(std::size_t slot, std::int64_t offset, std::span<const double> values,
             Route /*route*/) override {
    const std::span<std::byte> bytes = bytes_of(slot, offset, std::ssize(values));
    std::ranges::copy(tensor(slot).element.encode(values), bytes.begin());
  }

  Forward forward(const Pass& pass) override {
    awaits_backward_ = false;
    machine_.reset(values_);
    for (const Step& step : program_->forward) machine_.run(step);
    Forward result;
    for (const std::size_t index : program_->all(Use::output)) {
      const Tensor& output = tensor(index);
      result.outputs.push_back({output.name, output.shape, output.element.dtype(),
                                pass.autograd && output.gradient,
                                output.element.decode(machine_.read(index))});
    }
    keep_state(program_->forward);
    if (pass.watch_inputs) result.overwritten = overwritten_inputs();
    awaits_backward_ = pass.autograd;
    return result;
  }

  void backward(std::span<const Values> upstream, const Backward& options) override {
    if (!std::exchange(awaits_backward_, false)) throw std::logic_error("no forward awaits a backward");
    machine_.set_upstream(upstream);
    const std::vector<Watched> watched = options.watch ? watch() : std::vector<Watched>();
    for (const Step& step : program_->backward) machine_.run(step);
    for (const Watched& one : watched) {
      if (machine_.read(one.tensor) != one.given) overwritten_.push_back(one.shared);
    }
    keep_state(program_->backward);
    if (!options.accumulate) gradients_.clear();
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      const std::optional<std::size_t> index = tensor(slot).gradient;
      if (!slots_[slot].differentiable() || !program_->gives(*index)) continue;
      const Values added = tensor(*index).element.decode(machine_.read(*index));
      Values& sum = gradients_.try_emplace(slot, added.size()).first->second;
      std::ranges::transform(sum, added, sum.begin(), std::plus());
    }
  }

  std::vector<Shared> overwritten() override { return std::exchange(overwritten_, {}); }

  void replace_input(std::size_t /*slot*/, const Shape& /*shape*/,
                     std::span<const double> /*values*/) override {
    throw Unsupported(R"(a manifest runs only at the sizes that it lists under "sizes" and "sweep")");
  }

  bool has_gradient(std::size_t slot) override { return gradients_.contains(slot); }

  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    require_inside(tensor(slot), offset, std::ssize(values));
    std::copy_n(gradients_.at(slot).begin() + offset, values.size(), values.begin());
  }

  void flush_caches() override {}
  void hold_constant(std::size_t slot) override { slots_.at(slot).role = Role::constant; }
  std::optional<Mode> mode() override { return std::nullopt; }
  Declarations declarations() override { return program_->declarations; }
  MemoryAudit* memory_audit() override { return this; }

 private:
  struct Watched {
    Shared shared;
    std::size_t tensor;
    Bytes given;
  };

  /// Every pass has its buffers afresh, so only the backward itself can change what it was lent.
  std::vector<Watched> watch() {
    std::vector<Watched> watched;
    const auto add = [&](Shared::As as, const std::string& name, std::size_t index) {
      if (!program_->works_in_place(index)) watched.push_back({{as, name}, index, machine_.read(index)});
    };
    for (const std::size_t index : program_->all(Use::output)) {
      if (const auto upstream = tensor(index).gradient)
        add(Shared::As::upstream, tensor(index).name, *upstream);
    }
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].is_input()) add(Shared::As::input, slots_[slot].name, slot);
    }
    return watched;
  }

  std::vector<Finding> audit_memory(const Pass& /*pass*/, std::span<const Values> upstream) override {
    return audit(*program_, values_, upstream);
  }

  const Tensor& tensor(std::size_t index) const { return program_->tensors[index]; }

  std::span<std::byte> bytes_of(std::size_t slot, std::int64_t offset, std::int64_t count) {
    const std::span<std::byte> all = values_.at(slot);
    require_inside(tensor(slot), offset, count);
    return all.subspan(offset * tensor(slot).element.bytes(), count * tensor(slot).element.bytes());
  }

  /// Parameters and buffers stay as the steps leave them; inputs were only lent.
  void keep_state(std::span<const Step> steps) {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (!slots_[slot].is_input() && last_writer(steps, slot) != nullptr)
        values_[slot] = machine_.read(slot);
    }
  }

  std::vector<std::string> overwritten_inputs() {
    std::vector<std::string> names;
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].is_input() && machine_.read(slot) != values_[slot]) names.push_back(slots_[slot].name);
    }
    return names;
  }

  std::shared_ptr<const Program> program_;
  Machine machine_;
  std::vector<Slot> slots_;
  std::vector<Bytes> values_;
  std::map<std::size_t, Values> gradients_;
  std::vector<Shared> overwritten_;
  bool awaits_backward_ = false;
};

}  // namespace

std::unique_ptr<Subject> make_subject(std::shared_ptr<const Program> program, const Build& build) {
  return std::make_unique<ShaderSubject>(std::move(program), build);
}

}  // namespace gradgate::shader
