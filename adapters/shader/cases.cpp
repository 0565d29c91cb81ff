#include "adapters/shader/cases.h"

#include <algorithm>
#include <stdexcept>

#include "adapters/shader/manifest/manifest.h"
#include "adapters/shader/run/subgroups.h"
#include "adapters/shader/run/subject.h"
#include "adapters/shader/run/trainer.h"
#include "engines/vulkan/device.h"
#include "harness/base/phrase.h"
#include "harness/subject/oracle.h"

namespace gradgate {
namespace {

constexpr const char* vulkan_engine = "vulkan";

EngineInfo describe(const std::string& engine) {
  const engines::Description found = vulkan::describe();
  return {engine, found.unavailable, found.device, found.driver, found.devices};
}

std::shared_ptr<const Framework> shader_framework() {
  return std::make_shared<const Framework>(Framework{
      .engines = {vulkan_engine},
      .describe = describe,
      .extra_contracts = {"memory"},
      .how_to = {
          {"constant", R"(give the tensor the role "constant" in the manifest)"},
          {"domain", R"(add "domains" to the manifest)"},
          {"surrogate", R"(add "surrogate": "REASON" to the manifest)"},
          {"writes_inputs", R"(add "writes_inputs": true to the manifest)"},
          {"writes_parameters", R"(add "writes_parameters": true to the manifest)"},
          {"writes_upstream", R"(add "writes_upstream": true to the manifest)"},
          {"clone", "check the engine that owns the shaders through the C interface"},
          {"save", "check the engine that owns the shaders through the C interface"},
          {"severed", "no step of backward writes its gradient; bind grad(NAME) where the shader stores it"},
          {"mismatch",
           "look for a missing term, a wrong index or push constant, or a buffer that an earlier dispatch "
           "overwrote"},
          {"register", R"(list it under "tensors" in the manifest)"}}});
}

LayerSignature signature_of(const shader::Program& program, const Build& build) {
  LayerSignature signature{.declarations = program.declarations};
  for (const shader::Tensor& tensor : program.tensors) {
    if (tensor.use == shader::Use::output) signature.outputs.push_back(tensor.name);
    if (tensor.use == shader::Use::slot) signature.slots.push_back(tensor.slot());
    if (!tensor.reference_name.empty()) signature.oracle_names[tensor.name] = tensor.reference_name;
  }
  for (const shader::Bytes& bytes : program.initial_values(build))
    signature.values.push_back(hold(program.tensors[signature.values.size()].element.decode(bytes)));
  return signature;
}

/// A reference that has a parameter of a swept name, or of an option's, is built with its value.
SubjectFactory oracle_of(const std::shared_ptr<Reference>& reference, const shader::ProgramSet& programs) {
  return [=](Build build) {
    const auto program = programs.at(build.parameters);
    for (const auto* names : {&programs.sweep, &programs.options}) {
      for (const Swept& swept : *names) {
        if (!swept.usual.empty()) build.parameters.try_emplace(swept.name, swept.usual);
      }
    }
    try {
      return reference->stand_in(build, signature_of(*program, build));
    } catch (const Misfit& misfit) {
      if (program->size.empty()) throw;
      throw Misfit(phrase("at {}, {}", program->size, misfit.what()));
    }
  };
}

/// A size that the reference lacks goes without. A reference that fits no size is a mistake.
void require_a_fit(std::span<const Case> cases) {
  std::vector<std::string> misfits;
  for (const Case& each : cases) {
    try {
      each.build({.oracle = true});
      return;
    } catch (const Unsupported& misfit) {
      misfits.emplace_back(misfit.what());
    }
  }
  throw std::runtime_error(misfits.front());
}

Case case_of(const std::string& name, const shader::ProgramSet& programs,
             const std::shared_ptr<Reference>& reference) {
  Case made{.name = name, .sweep = programs.sweep};
  for (const Swept& swept : programs.sweep) made.parameters.push_back(swept.name);
  for (const Swept& option : programs.options) {
    if (std::ranges::count(made.parameters, option.name) == 0) made.parameters.push_back(option.name);
  }
  const SubjectFactory oracle = reference ? oracle_of(reference, programs) : nullptr;
  const shader::ProgramAt program_at = programs.at;
  made.build = [program_at, oracle](const Build& build) {
    if (!oracle && (build.oracle || (build.float64 && build.engine != vulkan_engine))) {
      throw Unsupported(R"(the manifest has no reference; add "reference": {"target": "FILE.py"}, )"
                        "or a plugin as the target");
    }
    if (build.oracle) return oracle(build);
    if (build.engine != vulkan_engine) throw Unsupported("a shader runs only on the vulkan engine");
    const auto program = program_at(build.parameters);
    for (const shader::Tensor& tensor : program->tensors) {
      if (build.float64 && tensor.element.is_float() && tensor.element.bits < 64)
        throw Unsupported("a shader's tensors are " + tensor.element.name());
    }
    return shader::make_subject(program, build);
  };
  made.device_mismatch = [program_at](const Build& build) {
    return shader::subgroup_excuse(*program_at(build.parameters), build);
  };
  return made;
}

std::vector<Case> cases_of(const shader::Manifest& manifest, const std::shared_ptr<Reference>& reference) {
  std::vector<Case> cases;
  cases.reserve(manifest.programs.size());
  for (const shader::ProgramSet& programs : manifest.programs) {
    const std::string name = programs.size.empty() ? manifest.name : manifest.name + "/" + programs.size;
    cases.push_back(case_of(name, programs, reference));
  }
  const auto framework = shader_framework();
  for (Case& each : cases) {
    each.tags = manifest.tags;
    each.framework = framework;
  }
  return cases;
}

std::vector<Case> referenced_cases_of(const shader::Manifest& manifest, const LoadTarget& load) try {
  const ReferenceTarget& named = *manifest.reference;
  if (named.target.empty()) throw std::runtime_error(R"(a manifest has one engine, so it needs a "target")");
  std::vector<Case> cases =
      cases_of(manifest, std::make_shared<Reference>(load_candidates(named, load), named.engine));
  require_a_fit(cases);
  return cases;
} catch (const std::exception& error) {
  throw std::runtime_error(phrase("reference: {}", error.what()));
}

Case optimizer_case(const shader::Manifest& manifest, const LoadTarget& load) {
  std::optional<OptimizerReference> reference;
  if (manifest.reference) reference.emplace(*manifest.reference, load);
  Case made{.name = manifest.name,
            .tags = manifest.tags,
            .framework = shader_framework(),
            .build = shader::trainer_factory(*manifest.update, std::move(reference)),
            .sweep = manifest.sweep};
  for (const auto& [name, value] : manifest.update->settings) made.parameters.push_back(name);
  return made;
}

}  // namespace

std::vector<Case> manifest_cases(const std::filesystem::path& manifest,
                                 const LoadTarget& load_reference) try {
  const shader::Manifest read = shader::read_manifest(manifest);
  if (read.update) return {optimizer_case(read, load_reference)};
  return read.reference ? referenced_cases_of(read, load_reference) : cases_of(read, nullptr);
} catch (const std::exception& error) {
  throw std::runtime_error(phrase("{}: {}", manifest.string(), error.what()));
}

}  // namespace gradgate
