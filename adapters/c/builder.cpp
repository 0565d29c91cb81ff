#include "adapters/c/builder.h"

#include <algorithm>
#include <stdexcept>

#include "adapters/c/optimizer.h"
#include "adapters/c/settings.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate::c {
namespace {

LayerSignature signature_of(Subject& layer) {
  LayerSignature signature{.mode = layer.mode(), .declarations = layer.declarations()};
  const auto take_slots = [&] {
    signature.slots = layer.slots();
    signature.values.clear();
    for (const Slot& slot : signature.slots)
      signature.values.push_back(layer.snapshot(signature.values.size(), slot.size()));
  };
  take_slots();
  for (const Output& output : layer.forward({.autograd = false}).outputs)
    signature.outputs.push_back(output.name);
  // A lazy layer has made its weights only now.
  if (layer.slots().size() != signature.slots.size()) take_slots();
  return signature;
}

bool backward_is_unsupported(Subject& layer) {
  bool forward_ran = false;
  try {
    std::vector<Values> upstream;
    for (const Output& output : layer.forward({}).outputs) upstream.emplace_back(output.values.size(), 1);
    forward_ran = true;
    layer.backward(upstream, {});
    return false;
  } catch (const Unsupported&) {
    return forward_ran;
  } catch (const LayerError&) {
    return false;  // The contracts report it.
  }
}

}  // namespace

Builder::Builder(const GradgateCase& callbacks, Declared declared, std::shared_ptr<Engines> engines,
                 const LoadTarget& load)
    : callbacks_(callbacks), declared_(std::move(declared)), engines_(std::move(engines)) {
  if (!declared_.reference) return;
  const ReferenceTarget& named = *declared_.reference;
  if (!named.target.empty()) {
    if (callbacks_.update != nullptr) {
      optimizer_reference_.emplace(named, load);
    } else {
      reference_.emplace(load_candidates(named, load), named.engine);
    }
    return;
  }
  reference_engine_ = engines_->find(named.engine).value_or(0);
  if (engines_->find(named.engine)) return;
  throw std::invalid_argument(phrase("case \"{}\": its reference is the engine {}, but the plugin has {}",
                                     callbacks_.name, in_quotes(named.engine), listed(engines_->names())));
}

std::unique_ptr<Subject> Builder::build(Build build) {
  build.parameters = settings_at(declared_.settings, build.parameters);
  if (callbacks_.update != nullptr) return trainer(build);
  if (build.oracle) return oracle(build);
  const std::size_t engine = engine_of(build);
  Recipe recipe = recipe_for(engine, build);
  if (!build.float64) {
    latest_engine_ = engine;
    recipe.fallbacks = engines_->fallbacks();
  }
  return make_subject(recipe, build);
}

std::unique_ptr<Subject> Builder::trainer(const Build& build) {
  if (build.oracle) throw Unsupported("the case is an optimiser, and stands in for no layer");
  const std::size_t engine = engine_of(build);
  engines_->require(engine);
  Recipe recipe{callbacks_, declared_.declarations, engine, engines_->fallbacks()};
  recipe.declared.reference = optimizer_reference_ || engine != reference_engine_;
  const auto start_reference = [named = optimizer_reference_, engines = engines_, build,
                                plain = Recipe{callbacks_, {}, reference_engine_}](Setup setup) {
    if (named) return named->start(std::move(setup), build.parameters);
    engines->require(plain.engine);
    return make_trainer(plain, build, nullptr)->start(setup);
  };
  return make_trainer(std::move(recipe), build, start_reference);
}

std::size_t Builder::engine_of(const Build& build) const {
  if (const auto found = engines_->find(build.engine)) return *found;
  // No engine passes for the host in its own precision, since it might be the one under test.
  if (build.engine == host_engine && build.float64) return reference_engine_;
  throw Unsupported("this plugin runs only on " + listed(engines_->names()));
}

Recipe Builder::recipe_for(std::size_t engine, const Build& build) {
  engines_->require(engine);
  Recipe recipe{callbacks_, declared_.declarations, engine};
  recipe.declared.reference =
      reference_ || callbacks_.reference_forward != nullptr || engine != reference_engine_;
  recipe.declared.forward_only = recipe.declared.forward_only || lacks_backward(recipe, build);
  return recipe;
}

/// An engine may say so only by returning GRADGATE_UNSUPPORTED, and at some points only.
bool Builder::lacks_backward(const Recipe& recipe, const Build& build) {
  const std::tuple point(recipe.engine, build.float64, build.parameters);
  if (!lacks_backward_.contains(point)) {
    const auto layer =
        make_subject(recipe, {.seed = build.seed, .float64 = build.float64, .parameters = build.parameters});
    lacks_backward_.emplace(point, backward_is_unsupported(*layer));
  }
  return lacks_backward_.at(point);
}

std::unique_ptr<Subject> Builder::oracle(const Build& build) {
  if (!reference_ && callbacks_.reference_forward == nullptr) {
    if (engines_->names().size() == 1) throw Unsupported("the case has no reference");
    return build_widest(
        [&](const Build& request) { return make_subject(recipe_for(reference_engine_, request), request); },
        build);
  }
  Build shipped = build;
  shipped.float64 = false;
  const std::unique_ptr<Subject> layer = make_subject(recipe_for(latest_engine_, shipped), shipped);
  LayerSignature signature = signature_of(*layer);
  if (!reference_) return stand_in(std::move(signature), reference_callbacks_of(*layer));
  try {
    return reference_->stand_in(build, std::move(signature));
  } catch (const Misfit& misfit) {
    // The author asked for the comparison, so it may not be skipped in silence.
    throw std::runtime_error(phrase("reference: {}", misfit.what()));
  }
}

}  // namespace gradgate::c
