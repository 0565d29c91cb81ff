// What the author of a case says about it, as plain data. Not part of the public interface.
//
// This is the one definition. C++ cases and manifests fill it in, and Python sends it as JSON, by the names
// in `fields`. Constant inputs show as the role of their slots, and callbacks stay with their adapter.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace gradgate::detail {

struct KnownFailure {
  std::string contract;
  std::string reason;
  std::vector<std::string> engines;  ///< Empty means every engine.
  std::vector<std::string> tensors;  ///< All that it may blame. Empty means any.
};

struct Surrogate {
  std::string reason;
  std::vector<std::string> tensors;  ///< Those whose gradient is meant to differ. Empty means all.
};

struct Tolerance {
  double bound = 0;  ///< The relative error of a gradient that is accepted.
  std::string reason;
  std::vector<std::string> tensors;  ///< Empty means all.
};

/// The range of an input's values. A bound that is left out is infinite.
struct Domain {
  std::string input;
  std::optional<double> low;
  std::optional<double> high;
};

/// A setting of the layer, and the values to build it with, each as it is written on the command line.
struct Option {
  std::string name;
  std::vector<std::string> values;
};

struct Declarations {
  std::size_t examples = 1;  ///< Sets of example inputs.
  std::vector<KnownFailure> known_failures;
  std::optional<Surrogate> surrogate;
  bool flush = false;  ///< The case has a cache flush of its own.
  bool writes_inputs = false;
  bool writes_parameters = false;
  std::optional<std::int64_t> allocation_budget;  ///< Bytes for one forward and backward.
  std::vector<Tolerance> tolerances;
  std::map<std::string, std::string> expected_warnings;  ///< The reason for each kind that is meant.
  bool fixed_shapes = false;
  bool forward_only = false;  ///< There is no gradient to check.
  std::vector<Domain> domains;
  std::vector<Option> options;
  bool guess_options = false;   ///< The options are the keywords of the layer's constructor.
  bool told_of_writes = false;  ///< The layer has a callback that hears of each change to a weight.

  // What the author meant.
  bool reference = false;           ///< The case can be built as its reference; see Build::oracle.
  bool reference_as_built = false;  ///< The two agree only at the parameters that the case builds.
  std::string axes;                 ///< Such as "batch time _ -> batch _"; see contracts/support/axes.h.
  bool additive = false;
  bool causal = false;
  std::string padding;       ///< The input that is true at real positions.
  std::string segments;      ///< The input that says which segment each position is in.
  bool incremental = false;  ///< The subject has the variant `stepped`.
  bool sharded = false;      ///< The subject has the ability Sharding.
};

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

void fields(auto& io, Is<KnownFailure> auto& known) {
  io.required("contract", known.contract);
  io.required("reason", known.reason);
  io.optional("engines", known.engines);
  io.optional("tensors", known.tensors);
}

void fields(auto& io, Is<Surrogate> auto& surrogate) {
  io.required("reason", surrogate.reason);
  io.optional("tensors", surrogate.tensors);
}

void fields(auto& io, Is<Tolerance> auto& tolerance) {
  io.required("bound", tolerance.bound);
  io.required("reason", tolerance.reason);
  io.optional("tensors", tolerance.tensors);
}

void fields(auto& io, Is<Domain> auto& domain) {
  io.required("input", domain.input);
  io.optional("low", domain.low);
  io.optional("high", domain.high);
}

void fields(auto& io, Is<Option> auto& option) {
  io.required("name", option.name);
  io.required("values", option.values);
}

void fields(auto& io, Is<Declarations> auto& declared) {
  io.always("examples", declared.examples);
  io.optional("known_failures", declared.known_failures);
  io.optional("surrogate", declared.surrogate);
  io.optional("tolerances", declared.tolerances);
  io.optional("expected_warnings", declared.expected_warnings);
  io.optional("fixed_shapes", declared.fixed_shapes);
  io.optional("forward_only", declared.forward_only);
  io.optional("domains", declared.domains);
  io.optional("options", declared.options);
  io.optional("guess_options", declared.guess_options);
  io.optional("reference", declared.reference);
  io.optional("reference_as_built", declared.reference_as_built);
  io.optional("axes", declared.axes);
  io.optional("additive", declared.additive);
  io.optional("causal", declared.causal);
  io.optional("padding", declared.padding);
  io.optional("segments", declared.segments);
  io.optional("incremental", declared.incremental);
  io.optional("sharded", declared.sharded);
  io.optional("flush", declared.flush);
  io.optional("writes_inputs", declared.writes_inputs);
  io.optional("writes_parameters", declared.writes_parameters);
  io.optional("allocation_budget", declared.allocation_budget);
}

}  // namespace gradgate::detail
