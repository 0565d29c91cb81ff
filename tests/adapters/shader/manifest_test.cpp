#include <boost/test/unit_test.hpp>
#include <regex>

#include "workbench.h"

namespace gradgate::testing {
namespace {

struct Mistake {
  const char* pointer;
  const char* json;
  const char* message;  ///< Its start.
};

void expect_refusals(std::initializer_list<Mistake> mistakes) {
  for (const auto& [pointer, json, message] : mistakes) {
    const Workbench bench;
    bench.set(pointer, json);
    BOOST_TEST(bench.refusal().substr(0, std::string_view(message).size()) == message);
  }
}

std::string as_windows_saves(const std::string& text) {
  return "\xEF\xBB\xBF" + std::regex_replace(text, std::regex("\n"), "\r\n");
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_manifest, Workbench)

BOOST_AUTO_TEST_CASE(gives_one_case_for_each_size) {
  set("/sizes/1", R"({"n": 4, "double": "2 * n"})");
  const std::vector<Case> cases = load();
  BOOST_TEST(cases.at(0).name == "scale/n=10");
  BOOST_TEST(cases.at(1).name == "scale/double=8,n=4");
  set("/sizes/1", R"({"m": 4, "constants": {"n": "2 * m"}})");
  BOOST_TEST(load().at(1).name == "scale/m=4");
  set("/sizes", "");
  set("/constants", R"({"n": 6})");
  BOOST_TEST(load().at(0).name == "scale");
}

BOOST_AUTO_TEST_CASE(with_a_mistake_of_its_own_is_refused_with_the_place) {
  expect_refusals({
      {"/foward", "[]", "unknown key 'foward'"},
      {"/format", "2", "format: expected 1, the only format"},
      {"/tensors/x/rnage", "[0, 1]", "tensors.x: unknown key 'rnage'"},
      {"/tensors/x/shape", "", R"(tensors.x: the key "shape" is missing)"},
      {"/tensors/x/role", R"("weight")", "tensors.x.role: expected one of parameter, frozen"},
      {"/tensors/x/dtype", R"("int32")", "tensors.x.dtype: integers have no gradient"},
      {"/tensors/x/shape/0", "-1", "tensors.x.shape[0]: -1 is outside 0 to"},
      {"/tensors/x/shape/0", R"("m")", R"(tensors.x.shape[0]: in "m": unknown name "m")"},
      {"/tensors/x/range", "[1, 0]", "tensors.x.range: [1, 0] ends below its start"},
      {"/tensors/x/values", "[1, 0]", "tensors.x.values: 2 values do not fit the shape [2, 5]"},
      {"/tensors/y/range", "[0, 1]", "tensors.y.range: an output or scratch tensor takes no such key"},
      {"/tensors/y/role", R"("scratch")", R"(tensors: none has the role "output")"},
      {"/forward_only", "true", R"(backward: the manifest also says "forward_only")"},
      {"/forward/0/groups/0", R"("n / 8")", R"(forward[0].groups[0]: "n / 8" is 1.25, which is not a whole)"},
      {"/forward/0/bindings/0", R"("z")", R"(forward[0].bindings[0]: there is no tensor "z")"},
      {"/forward/0/bindings/0", "\"grad(x)\"", "forward[0].bindings[0]: grad(x) exists only in backward"},
      {"/forward/0/shader", R"("absent.comp")", "forward[0].shader: cannot read "},
      {"/sizes/1", R"({"n": 3})", "at the size n=3: tensors.x.shape[1]: "},
      {"/sizes/1", R"({"n": 10})", "sizes[1]: n=10 is listed twice"},
      {"/subgroup_size", "24", "subgroup_size: expected a power of two"},
      {"/tensors/x/dtype", R"("half")", "tensors.x.dtype: expected one of float32, float16"},
      {"/tensors/x/gradient", R"({"alias": "weight"})",
       "tensors.x.gradient.alias: a gradient can be written"},
      {"/tensors/x/gradient", R"j({"alias": "grad(y)", "dtype": "float16"})j",
       "tensors.x.gradient.alias: grad(y) has 10 elements of float32"},
      {"/tolerances", R"([{"bound": 2, "reason": "none"}])",
       "tolerances[0].bound: expected a relative error"},
      {"/constants", R"({"n": 1})", R"(constants.n: "sizes" defines this name too)"},
      {"/reference", R"({"target": "scale.gradgate.json"})", "reference.target: a manifest is no reference"},
  });
}

BOOST_AUTO_TEST_CASE(that_does_not_match_its_shader_is_refused) {
  expect_refusals({
      {"/forward/0/bindings", R"(["x", "weight"])",
       "forward[0].bindings: nothing is bound to the shader's binding 2 (Of_y)"},
      {"/forward/0/bindings/3", R"("y")", "forward[0].bindings[3]: the shader has no binding 3; it has: "},
      {"/forward/0/bindings/0", "1", "forward[0].bindings[0]: expected a tensor's name"},
      {"/push_constants", R"({"m": 1})",
       "push_constants.m: no shader has such a push constant; they have: n"},
      {"/forward/0/push_constants/n", "\"address(x)\"", "forward[0].push_constants.n: an address needs"},
      {"/forward/0/push_constants", "", R"(forward[0]: "push_constants" is missing; the shader has: n)"},
      {"/forward/0/push_constants", "{}",
       R"(forward[0].push_constants: the shader's member "n" has no value)"},
      {"/forward/0/push_constants", "[1, 2]",
       "forward[0].push_constants: the shader's block has 1 member, not 2"},
      {"/forward/0/push_constants/m", "1",
       "forward[0].push_constants.m: the shader's block has no such member"},
      {"/forward/0/push_constants/n", "0.5", "forward[0].push_constants.n: 0.5 is not a whole number"},
      {"/forward/0/push_constants/n", "3000000000", "forward[0].push_constants.n: 3"},
      {"/forward/0/push_constants/n", "[1, 2]",
       "forward[0].push_constants.n: the shader's member holds 1 number, not 2"},
      {"/forward/0/specialization", R"({"0": 1})",
       "forward[0].specialization.0: the shader has no such specialization"},
      {"/forward/0/entry", R"("run")", R"(forward[0].shader: the shader has no compute entry point "run")"},
  });
}

BOOST_AUTO_TEST_CASE(that_binds_a_tensor_of_another_type_or_too_small_is_refused) {
  set("/forward/0/bindings/3", R"("x")");
  forward("y[0] = index[0];", "layout(binding = 3) buffer Indices { int index[]; };");
  BOOST_TEST(contains(refusal(), "x holds float32, but the shader's binding 3 (Indices) holds integers"));
  forward("y[0] = table[0];", "layout(binding = 3) buffer Table { float table[11]; };");
  BOOST_TEST(contains(refusal(), "x has 40 bytes, but the shader's binding 3 (Table) needs 44"));
  forward("y[0] = float(wide[0]);", "layout(binding = 3) buffer Wide { double wide[]; };");
  BOOST_TEST(contains(refusal(), "holds floats of 64 bits"));
  forward("y[0] = imageLoad(picture, 0).x;", "layout(binding = 3, r32f) uniform image1D picture;");
  BOOST_TEST(contains(refusal(), "binding 3 (\"picture\") is an image"));
}

BOOST_AUTO_TEST_CASE(may_leave_out_a_binding_that_the_shader_never_uses) {
  forward(good_forward, "layout(binding = 7) buffer Pooled { float spare[]; };");
  BOOST_TEST(load().size() == 1);
}

BOOST_AUTO_TEST_CASE(reports_a_glsl_error_with_its_file_and_line) {
  forward("y[i] = typo;");
  BOOST_TEST(contains(refusal(), "/forward.comp:10: error: 'typo' : undeclared identifier"));
  write("parts/common.glsl", "\nfloat f() { return typo; }\n");
  forward(good_forward, "#include \"parts/common.glsl\"");
  BOOST_TEST(contains(refusal(), "/parts/common.glsl:2: error: 'typo'"));
  write("parts/common.glsl", "#include \"common.glsl\"\n");
  BOOST_TEST(contains(refusal(), "more than 256 files are included"));
}

BOOST_AUTO_TEST_CASE(says_how_to_compile_another_language) {
  for (const auto& [file, compiler] :
       {std::pair{"a.wgsl", "naga"}, {"a.hlsl", "dxc"}, {"a.slang", "slangc"}}) {
    write(file, "fn main() {}");
    set("/forward/0/shader", std::string("\"") + file + "\"");
    BOOST_TEST(contains(refusal(), std::string("name a.spv instead:\n  ") + compiler));
  }
  write("a.comp", "void main() {}");
  set("/forward/0/shader", R"("a.comp")");
  BOOST_TEST(contains(refusal(), R"(it has no line such as "#version 450")"));
}

BOOST_AUTO_TEST_CASE(refuses_what_is_not_spirv) {
  set("/forward/0/shader", R"("forward.spv")");
  write("forward.spv", "twelve bytes");
  BOOST_TEST(contains(refusal(), "forward[0].shader: the shader is not valid SPIR-V"));
  write("forward.spv", "odd");
  BOOST_TEST(contains(refusal(), "is not SPIR-V: it has 3 bytes"));
}

BOOST_AUTO_TEST_CASE(works_as_a_windows_editor_saves_it) {
  const Values expected = build()->forward({}).outputs.at(0).values;
  write("sub folder/forward.comp", as_windows_saves(read("forward.comp")));
  set("/forward/0/shader", R"("sub folder\\forward.comp")");
  write("scale.gradgate.json", as_windows_saves(read("scale.gradgate.json")));
  BOOST_TEST(build()->forward({}).outputs.at(0).values == expected);
}

BOOST_AUTO_TEST_CASE(past_a_limit_is_refused) {
  set("/tensors/x/shape", "[16777216, 16777216, 16777216, 0]");
  BOOST_TEST(contains(refusal(), "more than the limit of 16777216 elements"));
  write("scale.gradgate.json", std::string(100'000, '['));
  BOOST_TEST(contains(refusal(), "nested deeper than 64 levels"));
  write("scale.gradgate.json", std::string((1 << 20) + 1, ' '));
  BOOST_TEST(contains(refusal(), "is larger than 1 MiB"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
