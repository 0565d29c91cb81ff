#include "adapters/shader/cases.h"

#include <algorithm>
#include <stdexcept>

#include "adapters/shader/manifest/manifest.h"
#include "adapters/shader/run/subgroups.h"
#include "adapters/shader/run/subject.h"
#include "engines/vulkan/device.h"
#include "harness/base/phrase.h"
#include "harness/subject/oracle.h"

namespace gradgate {
namespace {

using Factory = SubjectFactory;
using Programs = std::vector<std::shared_ptr<const shader::Program>>;
using ProgramAt = decltype(shader::Manifest::program_at);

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

Factory unsupported(const std::string& reason) {
  return [reason](const Build&) -> std::unique_ptr<Subject> { throw Unsupported(reason); };
}

LayerSignature likeness_of(const shader::Program& program) {
  LayerSignature signature{.declarations = program.declarations};
  for (const shader::Tensor& tensor : program.tensors) {
    if (tensor.use == shader::Use::output) signature.outputs.push_back({tensor.name, tensor.shape});
    if (tensor.use == shader::Use::slot) signature.slots.push_back(tensor.slot());
    if (!tensor.reference_name.empty()) signature.oracle_names[tensor.name] = tensor.reference_name;
  }
  return signature;
}

Factory oracle_of(const std::shared_ptr<const shader::Program>& program,
                  const std::vector<Case>& candidates) {
  return [program, oracle = find_oracle(likeness_of(*program), candidates)](const Build& build) {
    std::vector<SnapshotPtr> values;
    for (const shader::Bytes& bytes : program->initial_values(build)) {
      values.push_back(hold(program->tensors[values.size()].element.decode(bytes)));
    }
    return stand_in(oracle, build, likeness_of(*program), values);
  };
}

/// A size that the reference lacks goes without. A reference that fits no size is a mistake.
std::vector<Factory> reference_factories(const Programs& programs, const std::vector<Case>& candidates) {
  std::vector<Factory> factories;
  std::vector<std::string> misfits;
  for (const auto& program : programs) {
    try {
      factories.push_back(oracle_of(program, candidates));
    } catch (const Unsupported& misfit) {
      factories.push_back(unsupported(
          misfits.emplace_back((program->size.empty() ? "" : "at " + program->size + ", ") + misfit.what())));
    }
  }
  if (misfits.size() == programs.size()) throw std::runtime_error(misfits.front());
  return factories;
}

/// A reference that has a parameter of a swept name is built with its value.
Factory swept_oracle(const ProgramAt& program_at, const std::vector<Swept>& sweep,
                     const std::vector<Case>& candidates) {
  return [=](const Build& build) {
    std::vector<Case> resized = candidates;
    for (Case& candidate : resized) {
      Parameters given;
      for (const Swept& swept : sweep) {
        if (std::ranges::count(candidate.parameters, swept.name) == 0) continue;
        given[swept.name] =
            build.parameters.contains(swept.name) ? build.parameters.at(swept.name) : swept.usual;
      }
      candidate.build = [given, make = candidate.build](Build request) {
        request.parameters = given;
        return make(request);
      };
    }
    return oracle_of(program_at(build.parameters), resized)(build);
  };
}

/// One for each size, and then one for the sweep.
std::vector<Factory> references_of(const shader::Manifest& manifest, const LoadTarget& load) try {
  if (!manifest.reference) {
    return {manifest.programs.size() + 1,
            unsupported(R"(the manifest has no float64 reference; add "reference": {"target": "FILE.py"}, )"
                        "or a plugin as the target")};
  }
  const std::vector<Case> candidates = load_candidates(*manifest.reference, load);
  std::vector<Factory> factories;
  if (!manifest.programs.empty()) factories = reference_factories(manifest.programs, candidates);
  factories.push_back(swept_oracle(manifest.program_at, manifest.sweep, candidates));
  if (manifest.programs.empty()) factories.back()({.float64 = true});
  return factories;
} catch (const std::exception& error) {
  throw std::runtime_error(phrase("reference: {}", error.what()));
}

Case case_of(const std::string& name, const ProgramAt& program_at) {
  Case made{.name = name};
  made.build = [program_at](const Build& build) {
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

}  // namespace

std::vector<Case> manifest_cases(const std::filesystem::path& manifest,
                                 const LoadTarget& load_reference) try {
  const shader::Manifest read = shader::read_manifest(manifest);
  const std::vector<Factory> references = references_of(read, load_reference);
  std::vector<Case> cases;
  for (const auto& program : read.programs) {
    const std::string name = program->size.empty() ? read.name : read.name + "/" + program->size;
    cases.push_back(case_of(name, [program](const Parameters&) { return program; }));
  }
  if (!read.sweep.empty()) {
    Case& swept =
        cases.emplace_back(case_of(cases.empty() ? read.name : read.name + "/sweep", read.program_at));
    swept.sweep = read.sweep;
    for (const Swept& one : read.sweep) swept.parameters.push_back(one.name);
  }
  const auto framework = shader_framework();
  for (std::size_t i = 0; i < cases.size(); ++i) {
    cases[i].tags = read.tags;
    cases[i].framework = framework;
    cases[i].oracle = references[i];
  }
  return cases;
} catch (const std::exception& error) {
  throw std::runtime_error(phrase("{}: {}", manifest.string(), error.what()));
}

}  // namespace gradgate
