// Reads the stages of a forward off the graph between its taps.

#include <algorithm>
#include <map>
#include <set>

#include "adapters/libtorch/abilities/tapping.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"

namespace gradgate::libtorch {
namespace {

/// What lies just before a tap.
struct Sources {
  std::set<std::size_t> taps;
  std::set<std::size_t> slots;
  std::set<std::size_t> all_slots;  ///< Those behind the taps too.
  std::vector<std::string> custom_nodes;
  const void* nearest_custom_node = nullptr;
};

void unite(std::vector<std::size_t>& slots, std::set<std::size_t> more) {
  more.insert(slots.begin(), slots.end());
  slots.assign(more.begin(), more.end());
}

class StageMap {
 public:
  StageMap(std::vector<Tap>& taps, SlotTable& table) : taps_(taps), table_(table) {
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) tap_at_[taps_[tap].after] = tap;
    for (std::size_t slot = 0; slot < table_.size(); ++slot) {
      for (const auto& tensor : table_.at(slot).tensors) slot_of_leaf_[tensor.unsafeGetTensorImpl()] = slot;
    }
    for (std::size_t tap = 0; tap < taps_.size(); ++tap)
      sources_.push_back(sources_of(tap, taps_[tap].before));
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
      Sources& sources = sources_[tap];
      sources.all_slots = sources.slots;
      for (const std::size_t source : sources.taps) {
        readers_[source].push_back(tap);
        sources.all_slots.insert(sources_[source].all_slots.begin(), sources_[source].all_slots.end());
      }
    }
  }

  /// Adds the taps to the table.
  std::vector<Stage> stages() {
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) add_slots(tap);
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
      if (!taps_[tap].zeros.defined()) continue;
      add_maker(tap);
      if (taps_[tap].side == Tap::Side::made) add_gap(tap);
    }
    return std::move(stages_);
  }

 private:
  Sources sources_of(std::size_t tap, const Edge& start) const {
    Sources sources;
    walk_graph({start}, [&](const Edge& edge) {
      if (const auto found = tap_at_.find(edge); found != tap_at_.end() && found->second != tap) {
        sources.taps.insert(found->second);
        return false;
      }
      if (const auto found = slot_of_leaf_.find(leaf_of(edge).unsafeGetTensorImpl());
          found != slot_of_leaf_.end()) {
        sources.slots.insert(found->second);
      }
      const std::string custom = custom_node_name(*edge.function);
      if (!custom.empty() && std::ranges::count(sources.custom_nodes, custom) == 0) {
        if (sources.custom_nodes.empty()) sources.nearest_custom_node = edge.function.get();
        sources.custom_nodes.push_back(custom);
      }
      return true;
    });
    return sources;
  }

  /// An operator such as a comparison reads a tensor and passes no gradient back.
  bool is_useful(std::size_t tap) const {
    return taps_[tap].side != Tap::Side::read || readers_.contains(tap);
  }

  std::vector<std::size_t> useful_readers(std::size_t tap) const {
    std::vector<std::size_t> useful;
    if (readers_.contains(tap)) useful = readers_.at(tap);
    std::erase_if(useful, [&](std::size_t reader) { return !is_useful(reader); });
    return useful;
  }

  std::size_t add_slot(const torch::Tensor& zeros, double scale) {
    table_.added.push_back(make_entry(c10::str("tap", table_.size()), Role::tap, zeros));
    table_.added.back().slot.scale = scale;
    return table_.size() - 1;
  }

  void add_slots(std::size_t tap) {
    if (!is_useful(tap)) return taps_[tap].zeros.reset();
    slot_of_tap_[tap] = add_slot(taps_[tap].zeros, taps_[tap].scale);
    // Where the graph ends, the stage that follows returns nothing to autograd: a tap without elements.
    if (taps_[tap].side == Tap::Side::made && useful_readers(tap).empty()) {
      dead_ends_[tap] = add_slot(torch::empty({0}, taps_[tap].zeros.options()), 1);
    }
  }

  /// The submodule of the first parameter among these slots; empty if there is none.
  std::string owner_of(const std::set<std::size_t>& slots) const {
    for (const std::size_t index : slots) {
      const Slot& slot = table_.at(index).slot;
      if (slot.role == Role::parameter) return slot.name.substr(0, slot.name.rfind('.'));
    }
    return {};
  }

  std::string located(const std::string& what) const {
    return last_owner_.empty() ? what : c10::str(what, " (after ", last_owner_, ")");
  }

  /// The operator or custom Function whose result this tap is on.
  void add_maker(std::size_t tap) {
    const Sources& sources = sources_[tap];
    const bool custom = sources.nearest_custom_node != nullptr;
    if (!custom && (taps_[tap].side != Tap::Side::made || taps_[tap].operator_name.empty())) return;
    const auto identity = std::pair(sources.nearest_custom_node, custom ? 0 : taps_[tap].call);
    const auto [known, is_new] = stage_of_maker_.try_emplace(identity, stages_.size());
    if (is_new) {
      const std::string what = custom ? c10::Join(" or ", sources.custom_nodes) : taps_[tap].operator_name;
      const std::string owner = owner_of(sources.slots);
      if (!owner.empty()) last_owner_ = owner;
      const std::string name = owner.empty() ? located(what)
                               : custom      ? c10::str(what, " (in ", owner, ")")
                                             : c10::str(owner, " (", what, ")");
      stages_.push_back({.name = name, .custom = custom});
    }
    Stage& stage = stages_[known->second];
    std::set<std::size_t> inputs = sources.slots;
    for (const std::size_t source : sources.taps) inputs.insert(slot_of_tap_.at(source));
    unite(stage.inputs, inputs);
    unite(stage.fed_by, sources.all_slots);
    stage.outputs.push_back(slot_of_tap_.at(tap));
  }

  /// Whatever happens to a result before operators read it: a detach, a loop over its elements, a hook.
  void add_gap(std::size_t tap) {
    const std::string& use = taps_[tap].untapped_use;
    Stage gap{.name = located(use.empty() ? "code outside autograd" : use), .inputs = {slot_of_tap_.at(tap)}};
    unite(gap.fed_by, sources_[tap].all_slots);
    if (!use.empty()) unite(gap.fed_by, sources_of(tap, taps_[tap].at_use).slots);
    for (const std::size_t reader : useful_readers(tap)) {
      if (sources_[reader].nearest_custom_node != nullptr) return;
      gap.outputs.push_back(slot_of_tap_.at(reader));
      // An in-place operator may bring in a parameter, as Linear does its bias.
      if (!use.empty()) std::ranges::copy(sources_[reader].slots, std::back_inserter(gap.inputs));
    }
    if (gap.outputs.empty()) gap.outputs.push_back(dead_ends_.at(tap));
    stages_.push_back(std::move(gap));
  }

  std::vector<Tap>& taps_;
  SlotTable& table_;
  std::unordered_map<Edge, std::size_t> tap_at_;
  std::map<const void*, std::size_t> slot_of_leaf_;
  std::vector<Sources> sources_;
  std::map<std::size_t, std::vector<std::size_t>> readers_;
  std::map<std::size_t, std::size_t> slot_of_tap_;
  std::map<std::size_t, std::size_t> dead_ends_;
  std::map<std::pair<const void*, std::size_t>, std::size_t> stage_of_maker_;
  std::string last_owner_;
  std::vector<Stage> stages_;
};

class OperatorStages final : public Stages {
 public:
  explicit OperatorStages(LayerSubject& subject) : subject_(subject) {}

  std::vector<Stage> open_stages(const Pass& pass) override {
    if (tapping_) throw std::logic_error("the stages are open already");
    tapping_.emplace();
    const auto untapped = subject_.program;
    subject_.program = [this, untapped](const Tensors& inputs) { return run_tapped(untapped, inputs); };
    try {
      with_short_errors([&] { subject_.run_forward(pass, subject_.copy_inputs(pass)); });
    } catch (const std::exception&) {
      subject_.program = untapped;
      tapping_.reset();
      throw;
    }
    subject_.slots();
    auto stages = StageMap(tapping_->taps, subject_.table()).stages();
    tapping_->end_discovery();
    return stages;
  }

 private:
  detail::NamedTensors run_tapped(const Program& untapped, const Tensors& given) {
    // The graph tells where the taps go, so it is recorded even in a pass that needs none.
    Tensors inputs = subject_.with_history(given);
    const torch::AutoGradMode autograd(true);
    tapping_->begin_forward();
    for (auto& input : inputs) input = tapping_->tap(input, Tap::Side::made);
    detail::NamedTensors outputs;
    {
      const Interception interception(subject_.placement(), &*tapping_);
      outputs = untapped(inputs);
    }
    for (auto& output : outputs) output.tensor = tapping_->tap(output.tensor, Tap::Side::returned);
    return outputs;
  }

  LayerSubject& subject_;
  std::optional<Tapping> tapping_;
};

}  // namespace

std::unique_ptr<Stages> make_stages(LayerSubject& subject) {
  return std::make_unique<OperatorStages>(subject);
}

}  // namespace gradgate::libtorch
