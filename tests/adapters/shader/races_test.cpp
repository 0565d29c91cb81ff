#include <algorithm>
#include <boost/test/unit_test.hpp>

#include "workbench.h"

namespace gradgate::testing {
namespace {

/// A forward alone, from x to y, in two work groups of 128. `i` is the invocation and `g` its place among
/// all.
struct Kernel : Workbench {
  Kernel() {
    write("scale.gradgate.json", R"({
      "tensors": {"x": {"role": "constant", "shape": [256]}, "y": {"role": "output", "shape": [256]},
                  "t": {"role": "scratch", "shape": [256], "dtype": "uint32"}},
      "forward": [{"clear": "y"}, {"clear": "t"},
                  {"shader": "k.comp", "bindings": ["x", "y", "t"], "groups": [2]}]})");
  }

  void code(const std::string& body, const std::string& declarations = "") const {
    write("k.comp", R"(#version 450
      #extension GL_KHR_shader_subgroup_arithmetic : require
      layout(local_size_x = 128) in;
      layout(binding = 0) buffer X { float x[]; }; layout(binding = 1) coherent buffer Y { float y[]; };
      layout(binding = 2) coherent buffer T { uint t[]; };
      shared float s[128]; shared uint c; )" +
                        declarations +
                        "\nvoid main() { uint i = gl_LocalInvocationID.x, g = gl_GlobalInvocationID.x;\n" +
                        body + "\n}\n");
  }

  /// The code is clean as it is, and races for `memory` without the part between the two $.
  void needs(std::string body, const std::string& memory, const std::string& declarations = "") const {
    BOOST_TEST_CONTEXT(body) {
      const std::size_t start = body.find('$');
      const std::size_t end = body.rfind('$');
      code(body.substr(0, start) + body.substr(end + 1), declarations);
      only("race", memory);
      std::erase(body, '$');
      code(body, declarations);
      BOOST_TEST(audit().empty());
    }
  }

  bool clean(const std::string& body, const std::string& declarations = "") const {
    code(body, declarations);
    return audit().empty();
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(the_search_for_races, Kernel)

BOOST_AUTO_TEST_CASE(names_the_element_the_invocations_and_the_lines) {
  code("if (g == 3) y[7] = 1;\nif (g == 130) y[7] += 2;");
  const Finding finding = only("race", "y");
  BOOST_TEST(*finding.index == Shape{7});
  BOOST_TEST(contains(finding.message, "invocation 3 of group 0 writes it at k.comp:8"));
  BOOST_TEST(contains(finding.message, "invocation 2 of group 1 reads it at k.comp:9"));
}

BOOST_AUTO_TEST_CASE(wants_a_barrier_after_a_write_and_after_a_read) {
  needs("s[i] = x[g]; $barrier();$ y[g] = s[127 - i];", "s");
  needs("s[i] = x[g]; memoryBarrierShared(); $barrier();$ y[g] = s[i ^ 1];", "s");
  needs("s[i] = x[g]; barrier(); y[g] = s[0]; $barrier();$ s[i] = 1;", "s");
  needs("y[g] = x[g]; $memoryBarrierBuffer(); barrier();$ t[g] = uint(y[g ^ 64]);", "y");
  needs("if (i == 0) c = 0; $barrier();$ atomicAdd(c, 1); barrier(); y[g] = c;", "c");
  needs("if (i == 0) c = 0; barrier(); atomicAdd(c, 1); $barrier();$ y[g] = c;", "c");
}

BOOST_AUTO_TEST_CASE(takes_no_barrier_as_an_order_between_work_groups) {
  code("y[g] = x[g]; memoryBarrier(); barrier(); t[g] = uint(y[g ^ 128]);");
  BOOST_TEST(contains(only("race", "y").hint, "No barrier orders two work groups"));
}

BOOST_AUTO_TEST_CASE(takes_a_subgroup_barrier_as_an_order_within_its_subgroup_only) {
  const std::string lane = "uint at = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID; ";
  needs(lane + "s[at] = x[g]; $subgroupBarrier();$ y[g] = s[at ^ 1];", "s");
  needs(lane + "s[at] = x[g]; subgroupBarrier(); $barrier();$ y[g] = s[at ^ 64];", "s");
  needs(lane + "s[at] = x[g]; subgroupMemoryBarrierShared(); $subgroupBarrier();$ y[g] = s[at ^ 1];", "s");
  // The sum cannot be had before every lane has read.
  needs(lane + "s[at] = 1; barrier(); float v = s[at ^ 1]; $v = subgroupMax(v);$ s[at] = 2; y[g] = v;", "s");
}

BOOST_AUTO_TEST_CASE(accepts_equal_values_written_twice) {
  needs("y[0] = x[g $* 0$];", "y");
  needs("s[0] = x[g $/ 128$]; y[g] = s[0];", "s");
  code("t[0] += 1;");
  only("race", "t");
}

BOOST_AUTO_TEST_CASE(accepts_atomics_and_the_read_that_starts_a_compare_and_swap) {
  BOOST_TEST(clean("atomicAdd(t[i % 3], 1);"));
  BOOST_TEST(
      clean("uint seen = t[0], old; do { old = seen; seen = atomicCompSwap(t[0], old, old + 1); } while "
            "(seen != old);"));
  BOOST_TEST(clean("if (t[0] < 256 - g) atomicMax(t[0], 256 - g);"));
}

BOOST_AUTO_TEST_CASE(accepts_the_last_group_reading_what_the_others_have_published) {
  needs(
      "if (i == 0) { y[g] = x[g]; $memoryBarrierBuffer();$ if (atomicAdd(t[0], 1) == 1) y[1] = y[0] + "
      "y[128]; }",
      "y");
}

BOOST_AUTO_TEST_CASE(lets_one_invocation_publish_for_its_group_only_behind_a_barrier) {
  // The last invocation's atomic comes after the first one's write in any trace of a CPU driver.
  const std::string signal = "if (i == 127) c = atomicAdd(t[0], 1); memoryBarrierBuffer(); barrier(); ";
  needs("if (i == 0) y[g] = x[g]; memoryBarrierBuffer(); $barrier();$" + signal +
            "if (c == 1 && i == 5) y[1] = y[0] + y[128];",
        "y");
}

BOOST_AUTO_TEST_CASE(says_so_when_its_log_is_full_and_keeps_the_races_that_it_holds) {
  code("y[0] = x[g]; for (uint k = 0; k < 17000; ++k) s[i] = k;");
  const std::vector<Finding> findings = audit();
  BOOST_TEST(std::ranges::count(findings, "unsearched", &Finding::kind) == 1);
  BOOST_TEST(std::ranges::count(findings, "race", &Finding::kind) == 1);
}

BOOST_AUTO_TEST_CASE(tells_the_parts_of_vectors_and_structs_apart) {
  const std::string parts = "struct P { vec4 v; float w[2]; }; shared P p[64];";
  BOOST_TEST(clean("if (i < 64) { p[i].v.xy = vec2(i); y[g] = p[i].v.xy.x; } else p[i - 64].v.zw = vec2(1);",
                   parts));
  code("if (i < 64) p[i] = P(vec4(0), float[2](0, 0)); else if (i == 69) p[5].w[1] = 1;", parts);
  BOOST_TEST(contains(only("race", "p").message, "shared p[5].w[1]"));
}

BOOST_AUTO_TEST_CASE(finds_an_index_outside_shared_memory_whose_length_is_specialized) {
  code("if (i < 12) tile[1][i] = 1;",
       "layout(constant_id = 0) const uint N = 6; shared float tile[3][2 * N];");
  BOOST_TEST(audit().empty());
  set("/forward/2/specialization", R"({"N": 5})");
  BOOST_TEST(contains(only("out_of_bounds", "tile").message, "with the index 10 into a length of 10"));
  set("/forward/2/specialization", "");
  code("s[i] = 1; barrier(); y[g] = s[int(i) - 1];");
  BOOST_TEST(contains(only("out_of_bounds_read", "s").message, "index -1 "));
}

BOOST_AUTO_TEST_CASE(finds_a_read_of_unwritten_shared_memory_if_it_reaches_a_result) {
  const std::string start = "if (i < 100) s[i] = x[g]; barrier(); float v = s[i]; ";
  code(start + "y[g] = v;");
  BOOST_TEST(*only("uninitialised", "s").index == Shape{100});
  code("atomicAdd(c, 1); barrier(); y[g] = c;");
  only("uninitialised", "c");
  BOOST_TEST(clean(start + "if (i < 100) y[g] = v;"));
}

BOOST_AUTO_TEST_CASE(warns_of_results_that_depend_on_the_size_of_subgroups) {
  BOOST_TEST(
      clean("float v = subgroupAdd(x[g]); if (subgroupElect()) s[gl_SubgroupID] = v; barrier();"
            "for (uint k = 0; k < gl_NumSubgroups; ++k) y[g] += s[k];"));
  code("y[g] = gl_SubgroupSize;");
  const double size = build()->forward({}).outputs.at(0).values.at(0);
  code("y[g] = subgroupAdd(x[g]);");
  BOOST_TEST(contains(only("subgroup_size", "y").hint, R"(require it with "subgroup_size" in the manifest)"));
  set("/subgroup_size", std::to_string(size));
  BOOST_TEST(audit().empty());
  set("/subgroup_size", "2");
  BOOST_CHECK_EXCEPTION(build(), Unsupported,
                        [](const auto& lack) { return contains(lack.what(), "requires subgroups of 2"); });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
