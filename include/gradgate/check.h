// Runs the cases of this program and returns their results, for any test framework. Link gradgate::check.
//
// Checks run in the calling process and thread, one at a time. While one runs, other threads must not use
// LibTorch: it borrows the default generator and type.
#pragma once

#include <gradgate/result.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gradgate {

struct CheckOptions {
  std::vector<std::string> cases;      ///< Names given to GRADGATE_CASE. Empty means every case.
  std::vector<std::string> engines;    ///< Empty means `reference`.
  std::vector<std::string> contracts;  ///< Empty means all that are not opt-in.
  std::uint64_t seed = 0;
  bool strict = false;               ///< As --strict.
  std::optional<double> resolution;  ///< As --resolution.
};

/// One result for each case, engine and contract. What a layer throws becomes an `error` result. Throws
/// std::invalid_argument, listing the choices, for an unknown name or an unavailable engine; and if there is
/// no case, or two have one name.
std::vector<Result> check(const CheckOptions& options = {});

/// Whether the gradgate command would exit with 0: something was verified, and no result is a failure, an
/// error or inconclusive.
bool ok(const std::vector<Result>& results);

/// The results as the gradgate command prints them.
std::string to_string(const std::vector<Result>& results);

/// What check(options) would run, as options that each select one case,
/// engine and contract. Throws as it does.
std::vector<CheckOptions> split(const CheckOptions& options = {});

}  // namespace gradgate
