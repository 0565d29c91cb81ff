#include "workbench.h"

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <numeric>

namespace gradgate::testing {
namespace {

constexpr const char* manifest_name = "scale.gradgate.json";

constexpr const char* good_manifest = R"json({
  "sizes": [{"n": 10}],
  "tensors": {
    "x": {"role": "input", "shape": [2, "n / 2"]},
    "weight": {"role": "parameter", "shape": ["n"], "range": [2, 3]},
    "y": {"role": "output", "shape": [2, "n / 2"]}
  },
  "forward": [{"shader": "forward.comp", "bindings": ["x", "weight", "y"],
               "push_constants": {"n": "n"}, "groups": ["ceil(n / 8)"]}],
  "backward": [{"shader": "backward.comp", "bindings": ["x", "weight", "grad(y)", "grad(x)", "grad(weight)"],
                "push_constants": {"n": "n"}, "groups": ["ceil(n / 8)"]}]
})json";

std::string glsl(const std::string& extensions, const std::vector<std::string>& buffers,
                 const std::string& declarations, const std::string& body) {
  std::string text = "#version 450\n" + extensions +
                     "layout(local_size_x = 8) in;\nlayout(push_constant) uniform Sizes { int n; };\n";
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    text += "layout(binding = " + std::to_string(i) + ") buffer Of_" + buffers[i] + " { float " + buffers[i] +
            "[]; };\n";
  }
  return text + declarations + "\nvoid main() {\nint i = int(gl_GlobalInvocationID.x);\n" + body + "\n}\n";
}

}  // namespace

Workbench::Workbench() {
  std::string pattern = std::filesystem::temp_directory_path() / "gradgate sh\u00e4der XXXXXX";
  BOOST_REQUIRE(mkdtemp(pattern.data()) != nullptr);
  folder = pattern;
  write(manifest_name, good_manifest);
  forward(good_forward);
  backward(good_backward);
}

Workbench::~Workbench() { std::filesystem::remove_all(folder); }

void Workbench::write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories((folder / name).parent_path());
  std::ofstream(folder / name, std::ios::binary) << bytes;
}

std::string Workbench::read(const std::string& name) const {
  std::ifstream file(folder / name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Workbench::forward(const std::string& body, const std::string& declarations) const {
  write("forward.comp", glsl(extensions, {"x", "weight", "y"}, declarations, body));
}

void Workbench::backward(const std::string& body, const std::string& declarations) const {
  write("backward.comp", glsl(extensions, {"x", "weight", "dy", "dx", "dweight"}, declarations, body));
}

void Workbench::set(const std::string& pointer, const std::string& json) const {
  using Json = nlohmann::ordered_json;
  Json manifest = Json::parse(read(manifest_name));
  const Json::json_pointer place(pointer);
  if (json.empty()) {
    manifest[place.parent_pointer()].erase(place.back());
  } else {
    manifest[place] = Json::parse(json);
  }
  write(manifest_name, manifest.dump(2));
}

std::vector<Case> Workbench::load() const { return manifest_cases(folder / manifest_name, load_reference); }

std::unique_ptr<Subject> Workbench::build() const { return load().at(0).build({.engine = "vulkan"}); }

std::string Workbench::refusal() const {
  try {
    load();
  } catch (const std::runtime_error& error) {
    const std::string message = error.what();
    const std::string start = (folder / manifest_name).string() + ": ";
    BOOST_TEST_REQUIRE(message.starts_with(start));
    return message.substr(start.size());
  }
  return "it was accepted";
}

std::vector<Finding> Workbench::audit() const {
  const std::unique_ptr<Subject> subject = build();
  Values upstream(subject->forward({}).outputs.at(0).values.size());
  std::iota(upstream.begin(), upstream.end(), 1);
  std::vector<Finding> findings = subject->memory_audit()->audit_memory({}, std::vector<Values>{upstream});
  for (const Finding& finding : findings) BOOST_TEST_INFO(finding.message);
  return findings;
}

Finding Workbench::only(const std::string& kind, const std::string& tensor) const {
  const std::vector<Finding> findings = audit();
  BOOST_TEST_REQUIRE(findings.size() == 1);
  BOOST_TEST(findings[0].kind == kind);
  BOOST_TEST(findings[0].tensor == tensor);
  return findings[0];
}

bool contains(const std::string& text, const std::string& part) {
  BOOST_TEST_INFO(text);
  return text.find(part) != std::string::npos;
}

}  // namespace gradgate::testing
