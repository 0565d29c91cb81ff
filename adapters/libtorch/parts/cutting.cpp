#include "adapters/libtorch/parts/cutting.h"

#include <ATen/SequenceNumber.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "adapters/libtorch/abilities/tapping.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

/// Autograd numbers its nodes as it makes them.
using Tick = std::uint64_t;
constexpr Tick last_tick = std::numeric_limits<Tick>::max();

struct Call {
  std::string work;
  std::vector<const Registered*> reads;
};

/// A place where the forward may be cut, with the tensors on the tape that exist there.
struct Seam {
  Cut cut;
  Tick tick = 0;
  std::map<Origin, Edge> held;
};

std::string owner_of(const Registered& state) {
  const std::string& name = state.names.front();
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "self" : name.substr(0, dot);
}

std::string described(const c10::IValue& argument) {
  std::string text;
  for_each_tensor(argument, [&](const at::Tensor& each) { text += c10::str(each.dtype(), each.sizes()); });
  return text.empty() ? c10::str(argument) : text;
}

template <class Number>
bool any_within(const std::set<Number>& numbers, Number begin, Number end) {
  const auto first = numbers.lower_bound(begin);
  return first != numbers.end() && *first < end;
}

class Cutter final : public Observer {
 public:
  Cutter(const torch::nn::Module& module, const Tensors& inputs) : registered_(registered_tensors(module)) {
    for (const Registered& state : registered_) {
      for (const auto& tensor : state.tensors) state_at_[tensor.unsafeGetTensorImpl()] = &state;
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) ledger_.note(inputs[i], {0, i});
    add_seam({});
  }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    const std::size_t number = calls_.size();
    Call& seen = calls_.emplace_back(Call{.work = call.traits.name});
    bool moves = false;
    for (const auto& argument : call.arguments()) {
      seen.work += " " + described(argument);
      for_each_tensor(argument, [&](const at::Tensor& tensor) { moves = read(tensor, number) || moves; });
    }
    if (!seen.reads.empty() && owner_of(*seen.reads.front()) != owner_) {
      if (torch::GradMode::is_enabled() && !owner_.empty()) add_seam({number, call.traits.name});
      owner_ = owner_of(*seen.reads.front());
    }
    run();
    ledger_.note_results(call, number);
    if (moves) moving_calls_.insert(number);
  }

  std::vector<Part> parts(const detail::NamedTensors& outputs) {
    add_seam({.call = calls_.size()});
    for (const auto& output : outputs) {
      if (!output.tensor.requires_grad()) read(output.tensor, calls_.size() - 1);
    }
    read_tape(outputs);
    std::vector<Part> found;
    const Seam* begin = &seams_.front();
    for (const Seam& end : std::span(seams_).subspan(1, seams_.size() - 2)) {
      if (!is_clean(end)) continue;
      Part part = between(*begin, end);
      if (part.outputs.empty()) continue;  // What follows may read its results through a pointer.
      found.push_back(std::move(part));
      begin = &end;
    }
    Part& last = found.emplace_back(between(*begin, seams_.back()));
    for (const auto& [name, tensor] : outputs) {
      const auto origin = ledger_.origin_of(tensor);
      if (origin && !tensor.requires_grad() && origin->first >= last.begin.call)
        last.outputs.push_back(*origin);
    }
    return last.outputs.empty() ? std::vector<Part>() : found;
  }

 private:
  /// Returns whether the tensor moves with a parameter or an input.
  bool read(const at::Tensor& tensor, std::size_t call) {
    if (const auto state = state_at_.find(tensor.unsafeGetTensorImpl()); state != state_at_.end()) {
      calls_[call].reads.push_back(state->second);
      return tensor.requires_grad();
    }
    const auto origin = ledger_.origin_of(tensor);
    if (origin) readers_[*origin].insert(call);
    if (tensor.requires_grad()) return true;
    if (!origin || !has_derivative(tensor.scalar_type()) || !moving_calls_.contains(origin->first))
      return false;
    off_tape_.emplace_back(origin->first, call);
    return true;
  }

  void add_seam(Cut cut) {
    Seam& seam = seams_.emplace_back(Seam{.cut = std::move(cut)});
    for (const auto& [origin, tensor] : ledger_.alive()) {
      if (tensor.requires_grad() && !tensor.is_leaf()) seam.held.emplace(origin, edge_of(tensor));
    }
    seam.tick = at::sequence_number::peek();
  }

  void read_tape(const detail::NamedTensors& outputs) {
    std::vector<Edge> roots;
    for (const auto& output : outputs) {
      if (output.tensor.requires_grad())
        consumers_[roots.emplace_back(edge_of(output.tensor))].insert(last_tick - 1);
    }
    walk_graph(roots, [&](const Edge& edge) {
      const Tick tick = edge.function->sequence_nr();
      for (const Edge& next : edge.function->next_edges()) {
        if (next.is_valid()) consumers_[next].insert(tick);
      }
      if (std::string name = custom_node_name(*edge.function); !name.empty()) custom_[tick] = std::move(name);
      return true;
    });
  }

  /// Whether all that crosses the seam is on the tape and in hand. Otherwise a lost gradient could fall
  /// between two parts, and neither would be blamed.
  bool is_clean(const Seam& seam) const {
    const auto spans = [&](const auto& use) {
      return use.first < seam.cut.call && seam.cut.call <= use.second;
    };
    const auto is_lost = [&](const auto& entry) {
      const auto& [edge, ticks] = entry;
      return edge.function->sequence_nr() < seam.tick && *ticks.rbegin() >= seam.tick &&
             std::ranges::none_of(seam.held, [&](const auto& held) { return held.second == entry.first; });
    };
    return std::ranges::none_of(off_tape_, spans) && std::ranges::none_of(consumers_, is_lost);
  }

  /// Whether something that `from` holds is used before `to`, or at all if that is null.
  bool is_used(const Origin& origin, const Seam& from, const Seam* to) const {
    const auto nodes = consumers_.find(from.held.at(origin));
    if (nodes != consumers_.end() && any_within(nodes->second, from.tick, to ? to->tick : last_tick))
      return true;
    const auto calls = readers_.find(origin);
    return calls != readers_.end() &&
           any_within(calls->second, from.cut.call, to ? to->cut.call : calls_.size());
  }

  Part between(const Seam& begin, const Seam& end) const {
    Part part{.begin = begin.cut, .end = end.cut};
    for (const auto& [origin, edge] : begin.held) {
      if (is_used(origin, begin, &end)) part.inputs.push_back(origin);
    }
    for (const auto& [origin, edge] : end.held) {
      if (origin.first >= std::max<std::size_t>(begin.cut.call, 1) && is_used(origin, end, nullptr))
        part.outputs.push_back(origin);
    }
    std::vector<std::string> names;
    const auto add_name = [&](const std::string& name) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    };
    for (std::size_t call = begin.cut.call; call < end.cut.call; ++call) {
      part.work += calls_[call].work + "\n";
      for (const Registered* state : calls_[call].reads) {
        part.tensors.insert(state->names.front());
        add_name(owner_of(*state));
      }
    }
    for (auto node = custom_.lower_bound(begin.tick); node != custom_.lower_bound(end.tick); ++node) {
      add_name(node->second);
      part.custom = true;
    }
    constexpr std::size_t most_names = 4;
    if (names.size() > most_names) {
      names.erase(names.begin() + most_names - 2, names.end() - 1);
      names.insert(names.end() - 1, "...");
    }
    part.name = c10::Join("+", names);
    return part;
  }

  std::vector<Registered> registered_;
  std::map<const void*, const Registered*> state_at_;
  Ledger ledger_;
  std::vector<Call> calls_{1};
  std::vector<Seam> seams_;
  std::string owner_;
  std::set<std::size_t> moving_calls_;
  std::map<Origin, std::set<std::size_t>> readers_;
  /// The calls that made and read each tensor that moves and is not on the tape.
  std::vector<std::pair<std::size_t, std::size_t>> off_tape_;
  std::unordered_map<Edge, std::set<Tick>> consumers_;
  std::map<Tick, std::string> custom_;
};

}  // namespace

std::vector<Part> cut_into_parts(LayerSubject& model) {
  const Pass pass{.mode = model.mode().value_or(Mode::train)};
  const Tensors inputs = model.copy_inputs(pass);
  Cutter cutter(model.module(), inputs);
  return cutter.parts(model.run_forward(pass, inputs, &cutter));
}

}  // namespace gradgate::libtorch
