// A part runs inside its model's own forward, which takes on the part's inputs at one cut and stops at the
// next. Only the part's tensors are slots; the others stay frozen, in the type that they were built in.

#include "adapters/libtorch/parts/cases.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/framework.h"
#include "adapters/libtorch/parts/cutting.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"
#include "harness/base/os/self.h"

namespace gradgate::libtorch {
namespace {

/// No std::exception, so that the model's own handlers let it through.
struct Stop {};

class Window final : public Observer {
 public:
  /// With no `given` inputs the forward stops where the part begins.
  Window(const Part& part, const Tensors* given) : part_(part), given_(given) {}

  /// Returns the tensors at the cut where it stopped.
  Tensors run(const detail::Description& model, std::size_t example, const Placement& placement) {
    const torch::AutoGradMode autograd(true);
    Tensors inputs;
    for (const auto& input : model.examples[example].inputs) {
      inputs.push_back(placement.apply(input.tensor.detach()).clone());
      ledger_.note(inputs.back(), {0, inputs.size() - 1});
    }
    try {
      reach({});
      const auto outputs = [&] {
        const Interception interception(placement, this);
        return model.examples[example].forward(*model.module, inputs);
      }();
      reach({.call = calls_ + 1});
    } catch (const Stop&) {
      return std::move(taken_);
    }
    throw_astray();
  }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    reach({++calls_, call.traits.name});
    run();
    ledger_.note_results(call, calls_);
    for (const auto* origins : {&part_.inputs, &part_.outputs}) {
      for (const Origin& origin : *origins) {
        if (origin.first == calls_) wanted_.push_back(ledger_.find(origin));
      }
    }
  }

 private:
  [[noreturn]] static void throw_astray() {
    throw Unsupported("the model does not always call the same operators, so check it without --parts");
  }

  void reach(const Cut& here) {
    const bool begins = here.call == part_.begin.call;
    if (!begins && here.call != part_.end.call) return;
    if (here != (begins ? part_.begin : part_.end)) throw_astray();
    taken_.clear();
    for (const Origin& origin : begins ? part_.inputs : part_.outputs) {
      const torch::Tensor tensor = ledger_.find(origin);
      const auto is_this = [&](const torch::Tensor& other) { return other.is_same(tensor); };
      if (!tensor.defined() || (begins && std::ranges::any_of(taken_, is_this))) throw_astray();
      taken_.push_back(tensor);
    }
    if (!begins || given_ == nullptr) throw Stop();
    for (std::size_t i = 0; i < taken_.size(); ++i) become(taken_[i], given_->at(i));
  }

  /// In place, because the model's variables hold the tensor.
  static void become(const torch::Tensor& tensor, const torch::Tensor& value) {
    tensor.unsafeGetTensorImpl()->set_autograd_meta(nullptr);
    tensor.set_data(torch::empty_like(tensor, value.options()));
    tensor.copy_(value);
  }

  const Part& part_;
  const Tensors* given_;
  Ledger ledger_;
  std::size_t calls_ = 0;
  Tensors wanted_;  ///< The tape that kept these alive when the forward was cut may not be recorded now.
  Tensors taken_;
};

/// Under the model's own names.
void add_to(torch::nn::Module& holder, const std::string& name, const torch::Tensor& tensor, bool buffer) {
  if (const std::size_t dot = name.find('.'); dot != std::string::npos) {
    const std::string step = name.substr(0, dot);
    if (!holder.named_children().contains(step))
      holder.register_module(step, std::make_shared<torch::nn::Module>());
    add_to(*holder.named_children()[step], name.substr(dot + 1), tensor, buffer);
  } else if (buffer) {
    holder.register_buffer(name, tensor);
  } else {
    holder.register_parameter(name, tensor, tensor.requires_grad());
  }
}

/// Takes the part's tensors, and freezes the others.
std::shared_ptr<torch::nn::Module> own_tensors(const torch::nn::Module& model, const Part& part) {
  auto holder = std::make_shared<detail::NoModule>();
  for (const Registered& state : registered_tensors(model)) {
    for (std::size_t i = 0; i < state.tensors.size(); ++i) {
      if (part.tensors.contains(state.names.front())) {
        add_to(*holder, state.names[i], state.tensors[i], state.buffer);
      } else if (state.tensors[i].is_leaf()) {
        state.tensors[i].set_requires_grad(false);
      }
    }
  }
  return holder;
}

/// Narrows a list of the model's tensors to the part's. Returns whether it still applies.
bool narrow(std::vector<std::string>& tensors, const Part& part) {
  const std::size_t dropped =
      std::erase_if(tensors, [&](auto& name) { return !part.tensors.contains(name); });
  return dropped == 0 || !tensors.empty();
}

Declarations declared_for(const Part& part, Declarations model) {
  Declarations declared{.writes_parameters = model.writes_parameters,
                        .expected_warnings = model.expected_warnings,
                        .fixed_shapes = true,
                        .forward_only = model.forward_only};
  if (model.surrogate && narrow(model.surrogate->tensors, part)) declared.surrogate = model.surrogate;
  for (auto& tolerance : model.tolerances) {
    if (narrow(tolerance.tensors, part)) declared.tolerances.push_back(tolerance);
  }
  return declared;
}

std::unique_ptr<Subject> build_part(const Case& whole, std::size_t example, const Part& part,
                                    const Build& build) {
  const Placement placement{device_for(build), build.float64};
  // Always the model that was cut: another seed's may take another path.
  const auto built = whole.build({.example = example, .parameters = build.parameters});
  const detail::Description model = dynamic_cast<LayerSubject&>(*built).description();
  detail::Description description{.module = own_tensors(*model.module, part),
                                  .declared = declared_for(part, model.declared)};
  if (model.flush) description.flush = [model](torch::nn::Module&) { model.flush(*model.module); };

  detail::Example& only = description.examples.emplace_back();
  const LentGenerators generators(torch::kCPU, 0);
  for (const torch::Tensor& input : Window(part, nullptr).run(model, example, {}))
    only.inputs.push_back({detail::TensorVisitor::argument_name(only.arguments++), input.detach()});
  only.forward = [=](torch::nn::Module&, const Tensors& inputs) {
    detail::NamedTensors outputs;
    for (const torch::Tensor& output : Window(part, &inputs).run(model, example, placement)) {
      outputs.push_back({part.outputs.size() > 1 ? c10::str("output[", outputs.size(), "]") : "output",
                         torch::GradMode::is_enabled() ? output : output.detach()});
    }
    return outputs;
  };
  auto subject = std::make_unique<LayerSubject>(std::move(description), 0, placement);
  subject->hide_operators();
  return subject;
}

/// A setting from the command; see cli/pool/parts.h. Empty without one.
std::string told(const char* variable) {
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

/// The configuration expects it to fail, or cutting it has ended a worker.
bool stays_whole(const std::string& name) {
  std::istringstream globs(told("GRADGATE_PARTS_WHOLE"));
  for (std::string glob; std::getline(globs, glob);) {
    if (glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0) return true;
  }
  return false;
}

/// If the model crashes or hangs meanwhile, the command finds its name, and has the next worker leave it
/// whole.
class Cutting {
 public:
  explicit Cutting(const std::string& name) {
    if (progress_.empty()) return;
    std::ofstream(progress_) << name;
    end_process_after(std::stoul(told("GRADGATE_PARTS_SECONDS")));
  }
  Cutting(const Cutting&) = delete;
  Cutting& operator=(const Cutting&) = delete;
  ~Cutting() {
    if (progress_.empty()) return;
    end_process_after(0);
    std::ofstream(progress_).flush();
  }

 private:
  std::string progress_ = told("GRADGATE_PARTS_PROGRESS");
};

/// These excuse the model, and say nothing of which part they excuse.
bool is_indivisible(const Declarations& declared) {
  return !declared.known_failures.empty() || !declared.domains.empty();
}

/// Whether it promises something that no part can answer for.
bool needs_whole(const Declarations& declared) {
  return declared.reference || !declared.axes.empty() || declared.additive || declared.causal ||
         !declared.padding.empty() || !declared.segments.empty() || declared.incremental ||
         declared.sharded || declared.allocation_budget || !declared.options.empty() ||
         declared.guess_options;
}

/// Empty if the model is better checked whole.
std::vector<Case> parts_of(const Case& whole) {
  if (stays_whole(whole.name)) return {};
  const Cutting cutting(whole.name);
  // The cuts are those of the default parameters, so at other points only the whole can run.
  bool keeps_whole = !whole.parameters.empty() || !whole.sweep.empty();
  std::vector<Case> cases;
  std::set<std::string> seen;
  std::map<std::string, int> counts;
  for (std::size_t example = 0, examples = 1; example < examples; ++example) {
    const auto built = whole.build({.example = example});
    auto* const model = dynamic_cast<LayerSubject*>(built.get());
    if (model == nullptr || is_indivisible(model->declarations())) return {};
    keeps_whole = keeps_whole || needs_whole(model->declarations());
    examples = model->declarations().examples;
    const std::vector<Part> parts = cut_into_parts(*model);
    if (parts.size() < 2 || parts != cut_into_parts(*model)) return {};
    for (const Part& part : parts) {
      // Two custom Functions may share a forward and differ in their backward.
      if (!seen.insert(part.custom ? part.name + part.work : part.work).second) continue;
      const int count = ++counts[part.name];
      cases.push_back({.name = c10::str(whole.name, "/", part.name, count > 1 ? c10::str("@", count) : ""),
                       .tags = whole.tags,
                       .framework = whole.framework,
                       .build = [=](const Build& build) {
                         return with_short_errors([&] { return build_part(whole, example, part, build); });
                       }});
    }
  }
  if (keeps_whole) cases.push_back(whole);
  return cases;
}

}  // namespace
}  // namespace gradgate::libtorch

void gradgate_add_parts(const gradgate::Case& whole, std::vector<gradgate::Case>& cases) try {
  std::ranges::move(gradgate::libtorch::parts_of(whole), std::back_inserter(cases));
} catch (const std::exception&) {
  return;  // A model that cannot run is checked whole, which says why.
}
