#include "adapters/shader/manifest/manifest.h"

#include <bit>

#include "adapters/authored/authored.h"
#include "adapters/shader/manifest/node.h"
#include "adapters/shader/manifest/options.h"
#include "adapters/shader/manifest/steps.h"
#include "adapters/shader/manifest/sweep.h"
#include "adapters/shader/manifest/tensors.h"
#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

constexpr int format_version = 1;
constexpr std::size_t max_manifest_bytes = 1 << 20;
constexpr std::size_t max_sizes = 64;
constexpr std::size_t max_variables = 128;
constexpr std::int64_t max_subgroup_size = 128;

/// Each value may use those before it. Those of `swept` take the place of the definitions'.
void define(const Node& definitions, Variables& variables, const Variables& swept = {}) {
  for (const auto& [name, value] : definitions.members(max_variables)) {
    if (name == "constants" && value.json().is_object()) continue;
    if (!is_variable_name(name)) value.fail("a name is letters, digits and _, and starts with no digit");
    if (!variables.emplace(name, swept.contains(name) ? swept.at(name) : value.number()).second)
      value.fail(R"("sizes" defines this name too)");
  }
}

std::string read_text(const Node& node) {
  auto text = node.as<std::string>();
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) node.fail("it may not be empty");
  return text;
}

Declarations read_declarations(const Node& root) {
  Json declared = Json::object();
  for (const char* key : authored_keys()) {
    if (const auto value = root.find(key)) declared[key] = value->json();
  }
  Declarations declarations = decode_authored(std::move(declared));
  for (const Swept& option : read_options(root.json()))
    declarations.options.push_back({option.name, option.values});
  declarations.reference = root.find("reference").has_value();
  declarations.forward_only |= !root.find("backward");
  return declarations;
}

/// A misspelt name would otherwise leave its member to "*", in silence.
void require_all_used(const Node& shared, const Program& program) {
  std::set<std::string> names;
  for (const Step* step : program.dispatches()) {
    for (const Member& member : std::get<Dispatch>(step->action).shader->reflection.push_constants)
      names.insert(member.name);
  }
  for (const auto& [name, value] : shared.members(max_json_keys)) {
    if (name != "*" && !names.contains(name))
      value.fail("no shader has such a push constant; they have: " + listing(names));
  }
}

Program read_program(const Json& json, std::optional<std::size_t> size, Shaders& shaders,
                     const Variables& swept = {}) {
  Variables variables = size ? Variables() : swept;
  const Node root(json, variables);
  Program program{.declarations = read_declarations(root)};
  if (size) {
    const Node sizes = root["sizes"].items(max_sizes)[*size];
    define(sizes, variables, swept);
    // In alphabetical order, so that a tool that sorts keys renames no case.
    for (const auto& [name, value] : variables) {
      program.size += phrase("{}{}={:.15g}", program.size.empty() ? "" : ",", name, value);
    }
    if (program.size.empty()) sizes.fail("a size needs at least one name");
    if (const auto own = sizes.find("constants"); own && own->json().is_object()) define(*own, variables);
  }
  try {
    if (const auto constants = root.find("constants")) define(*constants, variables);
    const std::optional<Node> backward = root.find("backward");
    if (backward && program.declarations.forward_only)
      backward->fail(R"(the manifest also says "forward_only"; remove one of the two)");
    const bool updates = json.contains("update");
    program.tensors =
        updates ? read_update_tensors(root["tensors"]) : read_tensors(root["tensors"], backward.has_value());
    const std::optional<Node> shared = root.find("push_constants");
    program.forward =
        read_steps(root[updates ? "update" : "forward"], program.tensors, false, shared, shaders);
    if (backward) program.backward = read_steps(*backward, program.tensors, true, shared, shaders);
    if (shared) require_all_used(*shared, program);
    if (const auto meant = root.find("writes_upstream")) program.writes_upstream = meant->as<bool>();
    if (const auto lanes = root.find("subgroup_size")) {
      program.subgroup_size = lanes->integer(1, max_subgroup_size);
      if (!std::has_single_bit(program.subgroup_size)) lanes->fail_expecting("a power of two");
    }
  } catch (const BadValue& error) {
    // What went well at the first size can only fail for the sake of this one.
    if (size.value_or(0) == 0) throw;
    throw std::runtime_error(phrase("at the size {}: {}", program.size, error.what()));
  }
  return program;
}

/// Reads the program at its defaults now, so that a mistake in the manifest is refused with its place.
ProgramSet read_programs(const Json& json, std::optional<std::size_t> size,
                         const std::shared_ptr<Shaders>& shaders, const std::vector<Swept>& sweep = {}) {
  // Every subject of a point shares its pipelines.
  const auto kept = std::make_shared<std::map<Parameters, std::shared_ptr<const Program>>>();
  const auto read = [=](Parameters given) {
    for (const Swept& swept : sweep) given.try_emplace(swept.name, swept.usual);
    if (!kept->contains(given)) {
      (*kept)[given] = std::make_shared<const Program>(
          read_program(with_options(json, given), size, *shaders, point_of(sweep, given)));
    }
    return kept->at(given);
  };
  const auto at = [read](const Parameters& given) {
    try {
      return read(given);
    } catch (const Breakdown&) {
      throw;
    } catch (const LayerError&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw LayerError(error.what());
    } catch (const std::invalid_argument& error) {
      throw LayerError(error.what());
    }
  };
  return {read({})->size, at, sweep, read_options(json, size.value_or(0))};
}

std::vector<ProgramSet> read_sizes(const Node& root, const std::shared_ptr<Shaders>& shaders) {
  const std::optional<Node> sizes = root.find("sizes");
  if (!sizes && root.find("sweep")) return {};
  if (!sizes) return {read_programs(root.json(), std::nullopt, shaders)};
  std::vector<ProgramSet> all;
  for (const Node& size : sizes->items(max_sizes)) {
    ProgramSet programs = read_programs(root.json(), all.size(), shaders);
    if (std::ranges::count(all, programs.size, &ProgramSet::size) > 0)
      size.fail(phrase("{} is listed twice", programs.size));
    all.push_back(std::move(programs));
  }
  if (all.empty()) sizes->fail("expected at least one size");
  return all;
}

/// The other names keep their values of the first size.
void add_sweep(const Json& json, const std::shared_ptr<Shaders>& shaders, Manifest& manifest) {
  const Variables none;
  const bool sized = json.contains("sizes");
  Variables first;
  if (sized) define(Node(json, first)["sizes"].items(max_sizes).front(), first);
  manifest.sweep = read_sweep(Node(json, none)["sweep"], sized ? &first : nullptr);
  manifest.programs.push_back(
      read_programs(json, sized ? std::optional<std::size_t>(0) : std::nullopt, shaders, manifest.sweep));
  manifest.programs.back().size = sized ? "sweep" : "";
}

Update read_update(const Node& root, Shaders shaders, Manifest& manifest) {
  Update update{.declarations = read_declarations(root)};
  if (const auto rate = root.find("lr")) update.settings["lr"] = rate->number();
  if (const auto sweep = root.find("sweep")) manifest.sweep = read_sweep(*sweep, nullptr);
  std::vector<Swept> named = manifest.sweep;
  if (const auto options = root.find("options"))
    std::ranges::copy(read_sweep(*options, nullptr), std::back_inserter(named));
  for (const auto& [name, value] : point_of(named, {})) update.settings[name] = value;
  for (const auto& [name, value] : Update::variables({}, 1, {})) {
    if (update.settings.contains(name) || (root.find("constants") && root["constants"].find(name)))
      root.fail(phrase("gradgate gives \"{}\" its value in an update, so the manifest may not", name));
  }
  for (const auto& [name, value] : update.settings) {
    if (root.find("constants") && root["constants"].find(name))
      root["constants"][name].fail(R"("lr", "sweep" or "options" defines this name too)");
  }
  update.program_for = [json = root.json(),
                        kept = std::make_shared<Shaders>(std::move(shaders))](const Variables& variables) {
    return read_program(json, std::nullopt, *kept, variables);
  };
  // Two shapes, so that a size which is written in shows now.
  for (const Shape& shape : {Shape{6, 4}, Shape{5}})
    update.program_for(Update::variables(shape, 1, update.settings));
  return update;
}

/// First, because a newer format may have keys that this one does not know.
void require_format(const Node& root) {
  const std::optional<Node> given = root.find("format");
  if (given && given->json() != format_version) {
    given->fail_expecting(phrase("{}, the only format that this gradgate reads", format_version));
  }
}

}  // namespace

Variables Update::variables(const Shape& shape, std::int64_t step, Variables settings) {
  const double rows = shape.empty() ? 1 : static_cast<double>(shape.front());
  const double n = settings["n"] = static_cast<double>(element_count(shape));
  settings["rows"] = rows;
  settings["columns"] = n / rows;
  settings["step"] = static_cast<double>(step);
  return settings;
}

Manifest read_manifest(const std::filesystem::path& file) {
  const Json json = parse_json(read_file(file, max_manifest_bytes));
  const Variables none;
  const Node root(json, none);
  require_format(root);
  std::vector optional{"backward",  "$schema", "format",    "name",           "description",
                       "tags",      "sizes",   "constants", "push_constants", "subgroup_size",
                       "reference", "sweep",   "options",   "writes_upstream"};
  optional.insert(optional.end(), authored_keys().begin(), authored_keys().end());
  const bool updates = json.is_object() && json.contains("update");
  if (updates) {
    optional = {"$schema", "format",    "name",           "description",   "tags",
                "lr",      "constants", "push_constants", "subgroup_size", "reference",
                "sweep",   "options",   "known_failures", "tolerances",    "expected_warnings"};
  }
  root.require_keys({"tensors", updates ? "update" : "forward"}, optional);
  Manifest manifest{.name = root.find("name") ? read_text(root["name"]) : file.stem().stem().string()};
  if (const auto tags = root.find("tags")) manifest.tags = tags->as<std::vector<std::string>>();
  if (const auto reference = root.find("reference")) {
    manifest.reference = decode_reference(reference->json(), file.parent_path());
  }
  Shaders shaders(file.parent_path());
  if (updates) {
    manifest.update = read_update(root, std::move(shaders), manifest);
    return manifest;
  }
  const auto shared = std::make_shared<Shaders>(std::move(shaders));
  manifest.programs = read_sizes(root, shared);
  if (root.find("sweep")) add_sweep(json, shared, manifest);
  return manifest;
}

}  // namespace gradgate::shader
