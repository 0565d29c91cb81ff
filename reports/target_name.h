// The names of targets, as the command line and reports spell them.
#pragma once

#include <string>
#include <string_view>

namespace gradgate {

inline constexpr const char* catalogue_target = "catalogue";

/// PyTorch's own operator and module samples, which the Python worker makes cases of.
inline constexpr const char* operators_target = "operators";

inline bool is_built_in(std::string_view target) { return target == catalogue_target || target == "faults"; }
inline bool is_manifest(std::string_view target) { return target.ends_with(".gradgate.json"); }

/// A target's word, taken apart without a look at the disk.
struct TargetName {
  explicit TargetName(const std::string& word);

  std::string file;      ///< A path, or the name of a built-in target.
  std::string function;  ///< For file.py:function.

  bool is_python() const { return file.ends_with(".py"); }
  std::string word() const { return function.empty() ? file : file + ":" + function; }
  /// The name of the one case that file.py:function stands for; otherwise empty.
  std::string case_name() const;
};

}  // namespace gradgate
