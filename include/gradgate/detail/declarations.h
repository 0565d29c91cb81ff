// What the author of a case says about it, as plain data. Not part of the public interface.
//
// This is the one definition. C++ cases and manifests fill it in, and Python sends it as JSON, by the names
// in `fields`. Constant inputs show as the role of their slots, and callbacks stay with their adapter.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace gradgate::detail {

struct KnownFailure {
  std::string contract;
  std::string reason;
  std::vector<std::string> engines;  ///< Empty means every engine.
};

struct Surrogate {
  std::string reason;
  std::vector<std::string> tensors;  ///< Those whose gradient is meant to differ. Empty means all.
};

struct Declarations {
  std::size_t examples = 1;  ///< Sets of example inputs.
  std::vector<KnownFailure> known_failures;
  std::optional<Surrogate> surrogate;
  bool flush = false;  ///< The case has a cache flush of its own.
  bool writes_inputs = false;
  bool writes_parameters = false;
  std::optional<std::int64_t> allocation_budget;  ///< Bytes for one forward and backward.
};

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

void fields(auto& io, Is<KnownFailure> auto& known) {
  io.required("contract", known.contract);
  io.required("reason", known.reason);
  io.optional("engines", known.engines);
}

void fields(auto& io, Is<Surrogate> auto& surrogate) {
  io.required("reason", surrogate.reason);
  io.optional("tensors", surrogate.tensors);
}

void fields(auto& io, Is<Declarations> auto& declared) {
  io.always("examples", declared.examples);
  io.optional("known_failures", declared.known_failures);
  io.optional("surrogate", declared.surrogate);
  io.optional("flush", declared.flush);
  io.optional("writes_inputs", declared.writes_inputs);
  io.optional("writes_parameters", declared.writes_parameters);
  io.optional("allocation_budget", declared.allocation_budget);
}

}  // namespace gradgate::detail
