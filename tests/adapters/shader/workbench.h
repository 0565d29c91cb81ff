// A folder with a correct manifest and shaders for y = weight * x, which each test bends to its need.
#pragma once

#include <gradgate/result.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "adapters/shader/cases.h"

namespace gradgate::testing {

/// The correct bodies of main. `i` is the invocation, and there are 16 of those for 10 elements.
inline const std::string good_forward = "if (i < n) y[i] = weight[i] * x[i];";
inline const std::string good_backward =
    "if (i < n) { dx[i] = weight[i] * dy[i]; dweight[i] = x[i] * dy[i]; }";

class Workbench {
 public:
  Workbench();
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench();

  void write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;
  /// Rewrite a shader around the body of its main.
  void forward(const std::string& body, const std::string& declarations = "") const;
  void backward(const std::string& body, const std::string& declarations = "") const;
  /// Sets the manifest's value at a JSON pointer. An empty `json` removes it.
  void set(const std::string& pointer, const std::string& json) const;

  std::vector<Case> load() const;
  std::unique_ptr<Subject> build() const;
  /// The message that loading must throw, less the manifest's path, which it must start with.
  std::string refusal() const;

  std::vector<Finding> audit() const;
  /// Requires exactly one finding of the audit, of this kind and tensor.
  Finding only(const std::string& kind, const std::string& tensor) const;

  std::filesystem::path folder;
  std::string extensions;  ///< Lines for the top of the shaders that are written from now on.
  LoadTarget load_reference;
};

bool contains(const std::string& text, const std::string& part);

}  // namespace gradgate::testing
