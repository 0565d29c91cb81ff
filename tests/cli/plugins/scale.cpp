#include "scale.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>

namespace gradgate::testing {
namespace {

constexpr std::int64_t rows = 3;
constexpr std::int64_t columns = 5;
constexpr std::size_t count = rows * columns;

Values draw(std::uint64_t seed) {
  std::mt19937_64 generator(seed);
  Values values(count);
  for (double& value : values) value = std::uniform_real_distribution(0.5, 1.5)(generator);
  return values;
}

class Scale final : public Subject, Saving, Metering {
 public:
  Scale(const Build& build, Quirks quirks) : quirks_(std::move(quirks)) {
    const std::uint64_t layer_seed = build.layer_seed.value_or(build.seed);
    add("weight", Role::parameter, draw(layer_seed));
    if (quirks_.with_inert_weight) add("unused", Role::parameter, draw(0));
    add("input0", Role::input, draw(~build.seed));
  }

  std::vector<Slot> slots() override { return slots_; }
  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    std::copy_n(values_.at(slot).begin() + offset, values.size(), values.begin());
  }
  void write(std::size_t slot, std::int64_t offset, std::span<const double> values,
             Route /*route*/) override {
    std::ranges::copy(values, values_.at(slot).begin() + offset);
  }

  Forward forward(const Pass& pass) override {
    Values output(count);
    std::ranges::transform(values_.front(), values_.back(), output.begin(), std::multiplies());
    return {{{"output", {rows, columns}, Dtype::float64, pass.autograd, output}}};
  }

  void backward(std::span<const Values> upstream, const Backward& options) override {
    if (!options.accumulate || gradients_.empty()) gradients_.assign(slots_.size(), Values(count));
    for (std::size_t i = 0; i < upstream[0].size(); ++i) {
      gradients_.front()[i] += quirks_.gradient_factor * upstream[0][i] * values_.back()[i];
      gradients_.back()[i] += upstream[0][i] * values_.front()[i];
    }
  }
  bool has_gradient(std::size_t slot) override {
    return !gradients_.empty() && slots_.at(slot).name != "unused";
  }
  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    std::copy_n(gradients_.at(slot).begin() + offset, values.size(), values.begin());
  }

  void flush_caches() override {}
  void hold_constant(std::size_t slot) override { slots_.at(slot).role = Role::constant; }
  std::optional<Mode> mode() override { return std::nullopt; }
  Declarations declarations() override { return {}; }
  std::vector<std::string> layer_classes() override { return {quirks_.layer_class}; }
  Saving* saving() override { return this; }
  Metering* metering() override { return this; }

 private:
  std::string save() override {
    if (quirks_.on_save) quirks_.on_save();
    std::string bytes;
    for (const Values& values : std::span(values_).first(values_.size() - 1)) {
      bytes.append(reinterpret_cast<const char*>(values.data()), count * sizeof(double));
    }
    return bytes;
  }
  void load(const std::string& checkpoint) override {
    for (std::size_t slot = 0; slot + 1 < values_.size(); ++slot) {
      std::memcpy(values_[slot].data(), &checkpoint.at(slot * count * sizeof(double)),
                  count * sizeof(double));
    }
  }
  Usage meter(const Pass& /*pass*/, std::span<const Values> /*upstream*/) override {
    return {quirks_.allocated_bytes};
  }

  void add(const std::string& name, Role role, Values values) {
    slots_.push_back({name, role, {rows, columns}, Dtype::float64});
    values_.push_back(std::move(values));
  }

  Quirks quirks_;
  std::vector<Slot> slots_;
  std::vector<Values> values_;
  std::vector<Values> gradients_;
};

EngineInfo describe(const std::string& engine) {
  if (engine == "absent") return {engine, "its driver is not installed"};
  const std::string chosen = variable("GRADGATE_DEVICE");
  return {engine, "", chosen.empty() ? "abacus" : chosen, "beads 1.0", {"abacus", "slide rule"}};
}

}  // namespace

void add_scale(const std::string& name, const Quirks& quirks, const std::vector<std::string>& tags) {
  static const auto framework = std::make_shared<const Framework>(
      Framework{{{"scale", "1.0"}}, {host_engine, "twin", "absent"}, describe});
  register_case({name, tags, framework, [quirks](const Build& build) {
                   if (quirks.on_build) quirks.on_build();
                   return std::make_unique<Scale>(build, quirks);
                 }});
}

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace gradgate::testing
