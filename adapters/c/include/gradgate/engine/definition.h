// A case as it has been declared, with the engine's types erased. Not part of the public interface.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "context.h"

namespace gradgate::engine {

/// The length of an axis: a number, or the name of a setting.
struct Length {
  Length(std::integral auto number) : number(static_cast<std::int64_t>(number)) {}
  Length(const char* setting) : setting(setting) {}

  std::int64_t number = 0;
  std::string setting;
};

/// How the example values of a tensor are made.
struct Values {
  double low = -1;  ///< They are uniform between the two. Integers include both.
  double high = 1;
  Type type = float32;
  std::function<void(Array&)> then = {};  ///< May change them, for instance into a causal mask.
};

namespace detail {

struct DeclaredTensor {
  std::string name;
  std::int32_t role;
  std::vector<Length> shape;
  Values values;
};

struct Named {
  std::string name;
  std::int32_t role;
  Array values;

  bool is_input() const { return role == GRADGATE_INPUT || role == GRADGATE_CONSTANT; }
  bool differentiable() const { return role == GRADGATE_INPUT || role == GRADGATE_PARAMETER; }
};

/// A tensor that a layer holds. `address` is that of the engine's own object.
struct Weight : Named {
  void* address;
};

/// For a dense tensor on the host, as gradgate lends them.
inline Array array_of(const DLTensor& tensor, const void* data) {
  return Array(Shape(tensor.shape, tensor.shape + tensor.ndim), {tensor.dtype.code, tensor.dtype.bits}, data);
}

inline std::vector<Array> arrays_of(const DLTensor* tensors, std::size_t count) {
  std::vector<Array> arrays;
  arrays.reserve(count);
  for (const DLTensor& tensor : std::span(tensors, count)) arrays.push_back(array_of(tensor, tensor.data));
  return arrays;
}

/// Runs one instance's forward and backward on one kind of tensor.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  virtual std::vector<Array> forward(std::vector<Named> arguments) = 0;
  /// `so_far` has the gradient of each differentiable input, if backward adds to them.
  virtual std::vector<Named> backward(const std::vector<Array>& upstream,
                                      const std::vector<Array>& so_far) = 0;
  virtual std::vector<Weight> weights() = 0;
  virtual Array read(const void* address) = 0;
  virtual void write(void* address, const Array& values) = 0;
};

/// `layer` is null for an operator.
using MakeEvaluator = std::function<std::unique_ptr<Evaluator>(Context&, void* layer)>;

/// Runs one instance of an optimiser.
class Updater {
 public:
  virtual ~Updater() = default;
  virtual void update(const GradgateUpdate& update) = 0;
  /// The author's own object. Null for a kernel.
  virtual void* optimizer() { return nullptr; }
};

inline std::string to_json(const std::string& text) {
  std::string json = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20) {
      json += {'\\', 'u', '0', '0', "01"[code / 16], "0123456789abcdef"[code % 16]};
      continue;
    }
    if (letter == '"' || letter == '\\') json += '\\';
    json += letter;
  }
  return json + '"';
}

inline std::string to_json(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

inline std::string joined(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ",") + item;
  return text;
}

template <class T>
std::string to_json(const std::vector<T>& items) {
  std::vector<std::string> encoded(items.size());
  std::ranges::transform(items, encoded.begin(), [](const T& item) { return to_json(item); });
  return '[' + joined(encoded) + ']';
}

/// The values are JSON already.
inline std::string json_object(const std::map<std::string, std::string>& members) {
  std::vector<std::string> encoded;
  encoded.reserve(members.size());
  for (const auto& [key, value] : members) encoded.push_back(to_json(key) + ':' + value);
  return '{' + joined(encoded) + '}';
}

/// The text of GradgateCase.declarations. Each value is JSON already.
struct DeclarationsText {
  std::map<std::string, std::string> values;
  std::map<std::string, std::vector<std::string>> lists;
  std::map<std::string, std::map<std::string, std::string>> tables;

  std::string json() const {
    std::map<std::string, std::string> members = values;
    for (const auto& [key, items] : lists) members[key] = '[' + joined(items) + ']';
    for (const auto& [key, table] : tables) members[key] = json_object(table);
    return json_object(members);
  }
};

struct Definition {
  std::string name;
  std::vector<std::string> tags;
  std::vector<DeclaredTensor> tensors;
  std::uint64_t flags = GRADGATE_ANY_SHAPE;
  DeclarationsText declarations;
  const std::vector<std::string>* engines = nullptr;
  bool has_float64 = false;

  MakeEvaluator evaluator;
  bool has_backward = false;
  MakeEvaluator reference;
  bool reference_has_backward = false;

  // For a layer.
  std::function<std::shared_ptr<void>(Context&)> create;
  std::function<std::shared_ptr<void>(void*)> clone;
  std::function<void(void*, std::ostream&)> save;
  std::function<void(void*, std::istream&)> load;
  std::function<void(void*, const std::string&)> updated;
  std::function<void(void*)> flush;
  std::function<void(void*)> zero_gradients;

  // For an optimiser.
  std::function<std::unique_ptr<Updater>(Context&, const std::vector<Array>& parameters)> updater;
  std::optional<std::vector<std::string>> state;  ///< Of a kernel.
  double learning_rate = 0;
};

}  // namespace detail
}  // namespace gradgate::engine
