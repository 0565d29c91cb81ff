#include <boost/test/unit_test.hpp>

#include "workbench.h"

namespace gradgate::testing {
namespace {

/// A forward alone, from the five numbers of x to those of y.
struct Typed : Workbench {
  void code(const std::string& dtype, const std::string& declarations, const std::string& body) const {
    write("scale.gradgate.json",
          R"({"tensors": {"x": {"role": "constant", "shape": [5], "values": [1, 2, 3, 4, 5]},
                                                 "y": {"role": "output", "shape": [5]}},
                                     "forward": [{"shader": "k.comp", "bindings": ["x", "y"], "groups": [1]}]})");
    set("/tensors/x/dtype", '"' + dtype + '"');
    set("/tensors/y/dtype", '"' + dtype + '"');
    write("k.comp", "#version 450\n" + extensions + "\nlayout(local_size_x = 8) in;\n" + declarations +
                        "\nvoid main() { uint i = gl_LocalInvocationID.x;\n" + body + "\n}\n");
  }

  static std::string buffers(const std::string& type) {
    return "layout(binding = 0) buffer X { " + type + " x[]; }; layout(binding = 1) buffer Y { " + type +
           " y[]; };";
  }

  Values output() const { return build()->forward({}).outputs.at(0).values; }

  void doubles_cleanly() const {
    BOOST_TEST(output() == (Values{2, 4, 6, 8, 10}));
    BOOST_TEST(audit().empty());
  }

  std::string lack() const {
    try {
      build();
    } catch (const LayerError& error) {
      return error.what();
    }
    return "it was built";
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(a_real_shader, Typed)

BOOST_AUTO_TEST_CASE(may_hold_numbers_of_any_width) {
  extensions = "#extension GL_EXT_shader_explicit_arithmetic_types : require";
  for (const std::string dtype :
       {"float16", "float64", "int8", "uint8", "int16", "uint16", "int64", "uint64"}) {
    BOOST_TEST_CONTEXT(dtype) {
      code(dtype, buffers(dtype + "_t"), "if (i < y.length()) y[i] = x[i] + x[i];");
      doubles_cleanly();
      code(dtype, buffers(dtype + "_t"), "if (i < 6) y[i] = x[0];");
      BOOST_TEST(contains(only("out_of_bounds", "y").message, "past the end (position 5)"));
      code(dtype, buffers(dtype + "_t"), "if (i < 5) y[i] = x[i]; if (i == 0) y[3] = x[0];");
      BOOST_TEST(*only("race", "y").index == Shape{3});
    }
  }
}

BOOST_AUTO_TEST_CASE(may_see_floats_through_words) {
  code("float32", buffers("uint"), "if (i < 5) y[i] = floatBitsToUint(2 * uintBitsToFloat(x[i]));");
  doubles_cleanly();
  code("float16", buffers("uint"), "if (i < y.length()) y[i] = packHalf2x16(2 * unpackHalf2x16(x[i]));");
  doubles_cleanly();
  // Adds one to the exponent of each half.
  code("bfloat16", buffers("uint"), "if (i < 3) y[i] = x[i] + 0x00800080;");
  BOOST_TEST(contains(refusal(), R"("packed": true)"));
  set("/tensors/x/packed", "true");
  set("/tensors/y/packed", "true");
  doubles_cleanly();
}

BOOST_AUTO_TEST_CASE(may_take_addresses) {
  extensions = "#extension GL_EXT_buffer_reference : require";
  const auto addressed = [&](const std::string& body) {
    code("float32",
         "layout(buffer_reference) buffer F { float at[]; }; layout(push_constant) uniform P { F x, y; };",
         body);
    set("/forward/0/bindings", "[]");
    set("/forward/0/push_constants", R"j({"x": "address(x)", "y": "address(y)"})j");
  };
  addressed("if (i < 5) y.at[i] = 2 * x.at[i];");
  doubles_cleanly();
  addressed("if (i < 6) y.at[int(i) - 1] = 1;");
  BOOST_TEST(contains(only("out_of_bounds", "y").message, "before the start (position -1)"));
  addressed("y.at[i % 5] = i;");
  only("race", "y");
}

BOOST_AUTO_TEST_CASE(may_take_settings_from_a_storage_buffer_and_push_constants_from_the_manifest) {
  code("float32",
       buffers("float") +
           "layout(binding = 2) buffer S { uint n; float more[]; };"
           "layout(push_constant) uniform P { float a, b; uvec3 c; float d; };",
       "if (i < n) y[i] = more[i] + more.length() * 100 + a + b + c.z + d;");
  set("/forward/0/bindings/2", R"({"n": 2, "more": [1, 2, 3]})");
  set("/push_constants", R"({"a": 10, "b": 1000, "*": 0})");
  BOOST_TEST(output() == (Values{1311, 1312, 0, 0, 0}));
  set("/forward/0/push_constants", R"({"b": 20})");
  BOOST_TEST(output() == (Values{331, 332, 0, 0, 0}));
}

BOOST_AUTO_TEST_CASE(may_write_a_gradient_over_the_upstream_one) {
  set("/tensors/x/gradient", R"j({"alias": "grad(y)"})j");
  const auto first_of_weight = [&] {
    const auto subject = build();
    subject->write(0, 0, Values{3}, Route::raw);
    subject->write(1, 0, Values{5}, Route::raw);
    subject->forward({});
    subject->backward(std::vector<Values>{Values(10, 2)}, {});
    Values gradient(1);
    subject->read_gradient(1, 0, gradient);
    BOOST_TEST(gradient[0] == 6);
    subject->read_gradient(0, 0, gradient);
    return gradient[0];
  };
  // This one reads dy after it has written dx.
  BOOST_TEST(first_of_weight() == 30);
  backward("if (i < n) { dweight[i] = x[i] * dy[i]; dx[i] = weight[i] * dy[i]; }");
  BOOST_TEST(first_of_weight() == 10);
  BOOST_TEST(audit().empty());
  backward("if (i < n) { dweight[i] = 0; dx[i] = dy[i ^ 1]; }");
  only("race", "grad(y)");
}

BOOST_AUTO_TEST_CASE(may_overwrite_in_backward_only_what_the_manifest_says) {
  const auto overwritten = [&] {
    const auto subject = build();
    subject->forward({});
    subject->backward(std::vector<Values>{Values(10, 2)}, {.watch = true});
    std::string names;
    for (const Shared& one : subject->overwritten())
      names += one.as == Shared::As::upstream ? "d" + one.name : one.name;
    return names;
  };
  BOOST_TEST(overwritten().empty());
  backward("if (i < n) { dweight[i] = x[i] *= dy[i]; dx[i] = dy[i] *= weight[i]; }");
  BOOST_TEST(overwritten() == "dyx");
  set("/tensors/x/gradient", R"j({"alias": "grad(y)"})j");
  BOOST_TEST(overwritten() == "x");
  set("/tensors/x/gradient", "");
  set("/writes_inputs", "true");
  BOOST_TEST(overwritten() == "dy");
  set("/writes_upstream", "true");
  BOOST_TEST(overwritten().empty());
}

BOOST_AUTO_TEST_CASE(runs_a_long_loop_to_its_end_or_not_at_all) {
  const auto after = [&](const std::string& laps) {
    code("float32", buffers("float"), "float sum = 0; while (sum < " + laps + ") sum += x[0]; y[i] = sum;");
    return output().at(0);
  };
  BOOST_TEST(after("50000") == 50000);
  try {
    const double sum = after("70000");
    BOOST_TEST(sum == 70000);
  } catch (const Unsupported& lack) {
    BOOST_TEST(contains(lack.what(), "silently ends loops after 65535 laps"));
  }
}

BOOST_AUTO_TEST_CASE(is_refused_by_name_for_what_the_device_lacks) {
  code("float32", buffers("float") + "shared float tile[1 << 20];", "tile[i] = x[i]; y[i] = tile[i];");
  BOOST_TEST(
      contains(lack(), "forward[0] (k.comp): it has 4194304 bytes of shared memory, but the device takes"));
  extensions = "#extension GL_NV_shader_sm_builtins : require";
  code("float32", buffers("float"), "y[i] = gl_SMIDNV;");
  BOOST_TEST(contains(lack(), "the capability ShaderSMBuiltinsNV"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
