// The layer behind the test plugins: output = weight * input, element by element, with no framework.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate::testing {

struct Quirks {
  double gradient_factor = 1;      ///< The weight's gradient is this many times too large.
  bool with_inert_weight = false;  ///< Earns a warning from `tape`.
  std::int64_t allocated_bytes = 1000;
  std::function<void()> on_build;
  std::function<void()> on_save;  ///< Only `serialize` and `cache` save.
  std::string layer_class = "testing::ScaleImpl";
};

/// Its framework has the engines "reference" and "twin", and "absent", which is unavailable.
void add_scale(const std::string& name, const Quirks& quirks = {}, const std::vector<std::string>& tags = {});

/// Empty if it is not set.
std::string variable(const char* name);

}  // namespace gradgate::testing
