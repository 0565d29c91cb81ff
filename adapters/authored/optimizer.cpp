#include "adapters/authored/optimizer.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "harness/base/json/codec.h"
#include "harness/base/phrase.h"

namespace gradgate {

void require_optimizer_declarations(const Declarations& declared) {
  const std::pair<const char*, bool> of_layers[] = {{"surrogate", declared.surrogate.has_value()},
                                                    {"fixed_shapes", declared.fixed_shapes},
                                                    {"writes_inputs", declared.writes_inputs},
                                                    {"writes_parameters", declared.writes_parameters},
                                                    {"axes", !declared.axes.empty()},
                                                    {"forward_only", declared.forward_only},
                                                    {"domains", !declared.domains.empty()}};
  for (const auto& [key, given] : of_layers) {
    if (given) throw BadValue("this is a declaration for layers, and does not apply to an optimiser", key);
  }
}

std::vector<Weight> plain_weights(const Setup& setup, bool honours_strides) {
  if (setup.groups.size() > 1 || !setup.groups.front().settings.empty())
    throw Unsupported("the optimiser has no groups");
  if (setup.sparse) throw Unsupported("the optimiser takes only dense gradients");
  for (const Weight& weight : setup.groups.front().weights) {
    if (weight.dtype != Dtype::float32) throw Unsupported("the optimiser takes only float32 parameters");
    if (weight.permuted && !honours_strides) throw Unsupported("the optimiser takes only dense parameters");
  }
  return setup.groups.front().weights;
}

Parameters with_options(Parameters settings, const Setup& setup) {
  for (const auto& [name, text] : setup.options)
    settings[name] = text == "True" ? "1" : text == "False" ? "0" : text;
  return settings;
}

OptimizerReference::OptimizerReference(const ReferenceTarget& named, const LoadTarget& load)
    : engine_(named.engine) {
  if (named.target.empty()) throw std::invalid_argument(R"(reference: it needs a "target")");
  std::vector<Case> candidates = load_candidates(named, load);
  std::erase_if(candidates, [&](const Case& candidate) {
    if (!candidate.build) return true;
    const std::unique_ptr<Subject> built = candidate.build({.engine = engine_of(candidate)});
    auto* const trainer = dynamic_cast<Trainer*>(built.get());
    return trainer == nullptr || trainer->is_loop();
  });
  if (candidates.empty()) {
    throw std::invalid_argument(
        phrase("reference: {} is no optimiser. In Python, name a function that needs no arguments and "
               "returns gradgate.optimizer(...)",
               named.target));
  }
  if (candidates.size() > 1) {
    throw std::invalid_argument(phrase(R"(reference: both {} and {} are optimisers; choose with "case")",
                                       candidates[0].name, candidates[1].name));
  }
  source_ = std::move(candidates.front());
}

std::string OptimizerReference::engine_of(const Case& candidate) const {
  return engine_.empty() ? candidate.framework->engines.front() : engine_;
}

std::unique_ptr<TrainingRun> OptimizerReference::start(Setup setup, const Parameters& settings) const {
  setup.options = with_options(settings, setup);
  Build build{.engine = engine_of(source_), .seed = setup.seed};
  for (const std::string& name : source_.parameters) build.parameters.insert(setup.options.extract(name));
  const std::unique_ptr<Subject> built = source_.build(build);
  auto& trainer = dynamic_cast<Trainer&>(*built);
  std::erase_if(setup.options, [&](const auto& option) { return !trainer.takes(option.first); });
  return trainer.start(setup);
}

}  // namespace gradgate
