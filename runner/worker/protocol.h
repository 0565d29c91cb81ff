// What the command and a worker say to each other: one line of JSON each way, on a socket of their own.
#pragma once

#include <gradgate/result.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/subject/case.h"
#include "runner/runner.h"

namespace gradgate {

namespace action {
/// As `list`, for a file that was found in a folder: it is not loaded unless its text shows cases.
inline constexpr const char* search = "search";
inline constexpr const char* list = "list";  ///< Load the target; reply with `frameworks` and `cases`.
inline constexpr const char* describe = "describe";      ///< Load the target and open the engine; `engine`.
inline constexpr const char* run = "run";                ///< `result`.
inline constexpr const char* called_for = "called_for";  ///< `contracts`; see Runner::called_for.
/// One forward and backward at the default point, to see whether the process survives. Nothing.
inline constexpr const char* try_once = "try_once";
inline constexpr const char* case_classes = "case_classes";        ///< `classes`.
inline constexpr const char* package_classes = "package_classes";  ///< The target is a package; `classes`.
}  // namespace action

struct Request {
  std::string action;
  std::string target;
  std::string case_name;
  std::string engine;
  std::string contract;
  RunOptions options;
};

struct ListedFramework {
  std::map<std::string, std::string> versions;
  std::vector<std::string> engines;
  std::vector<std::string> extra_contracts;
  std::size_t default_engines = 1;
  std::vector<std::string> registry;
};

struct ListedCase {
  std::string name;
  std::vector<std::string> tags;
  std::size_t framework = 0;  ///< An index into Reply::frameworks.
  std::vector<std::string> parameters;
  std::vector<std::string> covers;
};

struct Reply {
  std::optional<std::string> error;  ///< Why there is no answer.
  std::vector<ListedFramework> frameworks;
  std::vector<ListedCase> cases;
  std::optional<EngineInfo> engine;
  std::optional<Result> result;
  std::vector<std::string> classes;
  std::vector<std::string> contracts;
  Breakage breakage = Breakage::none;  ///< With any other, the worker must be replaced.
  bool declined = false;             ///< What it has loaded would get in the way; a new worker must be asked.
  bool interim = false;              ///< `result` is the failure so far, and another reply will follow.
  std::optional<Activity> activity;  ///< The point that the check has turned to. Another reply will follow.
  std::vector<std::string> warnings;
  bool needs_python = false;  ///< The target has a reference that only the Python worker can load.
};

/// Lines carry gradgate's version, and reading one from another version throws.
std::string to_line(const Request& request);
std::string to_line(const Reply& reply);
Request request_from_line(std::string_view line);
Reply reply_from_line(std::string_view line);

}  // namespace gradgate
