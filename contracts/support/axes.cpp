#include "contracts/support/axes.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <stdexcept>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

constexpr std::string_view arrow = "->";
constexpr std::string_view ellipsis = "...";
constexpr std::string_view blanks = " \t\r\n";

using Entry = std::vector<std::string>;

/// A tensor that an entry describes. `name` is its first, and `place` the one under which it is passed here.
struct Described {
  std::string name;
  std::string place;
  Shape shape;
  bool floating = true;
};

std::vector<std::string> words_in(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (std::size_t begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, begin);
    words.emplace_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return words;
}

bool is_name(std::string_view word) {
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '_' || letter > 127;
  };
  return std::ranges::all_of(word, fits) && !std::isdigit(static_cast<unsigned char>(word.front()));
}

bool is_number(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

std::vector<Entry> entries_in(std::string_view side) {
  std::vector<Entry> entries;
  for (std::size_t begin = 0; begin <= side.size();) {
    const std::size_t end = std::min(side.find(',', begin), side.size());
    const Entry& entry = entries.emplace_back(words_in(side.substr(begin, end - begin), blanks));
    for (const std::string& word : entry) {
      if (word != ellipsis && !is_name(word) && !is_number(word))
        throw std::invalid_argument(phrase("{} is neither a name, a number, _ nor ...", in_quotes(word)));
    }
    if (std::ranges::count(entry, ellipsis) > 1) throw std::invalid_argument("an entry has ... twice");
    begin = end + 1;
  }
  return entries;
}

AxisNames fit_entry(const Entry& entry, const Described& tensor) {
  const std::size_t rank = tensor.shape.size();
  const bool open = std::ranges::count(entry, ellipsis) > 0;
  const std::size_t given = entry.size() - open;
  // A complex tensor shows as a real one with a last axis of 2.
  const bool complex = tensor.floating && given + 1 == rank && tensor.shape.back() == 2;
  if (open ? given > rank : given != rank && !complex) {
    throw std::invalid_argument(phrase("the entry for {} names {} {}, but its shape is {}", tensor.place,
                                       given, given == 1 ? "axis" : "axes", to_string(tensor.shape)));
  }
  AxisNames names;
  for (const std::string& word : entry) {
    if (word == ellipsis) {
      names.resize(names.size() + rank - given);
    } else {
      names.push_back(word == "_" ? "" : word);
    }
  }
  names.resize(rank);
  return names;
}

class Fitting {
 public:
  std::map<std::string, AxisNames> fit(std::vector<Entry> entries, const std::vector<Described>& tensors,
                                       std::string_view noun) {
    if (tensors.empty() && entries.size() == 1 && entries.front().empty()) entries.clear();
    if (entries.size() != tensors.size()) {
      std::vector<std::string> names(tensors.size());
      std::ranges::transform(tensors, names.begin(), &Described::place);
      throw std::invalid_argument(phrase("it describes {}, but the layer has {}{}{}",
                                         counted(entries.size(), noun), tensors.size(),
                                         names.empty() ? "" : ": ", listed(names)));
    }
    std::map<std::string, AxisNames> fitted;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      AxisNames names = fit_entry(entries[i], tensors[i]);
      for (std::size_t axis = 0; axis < names.size(); ++axis) {
        if (is_number(names[axis])) pin(std::exchange(names[axis], ""), tensors[i], axis);
        measure(names[axis], tensors[i], axis);
      }
      fitted.try_emplace(tensors[i].name, names);
    }
    return fitted;
  }

  std::map<std::string, std::int64_t> lengths;
  std::set<std::pair<std::string, std::size_t>> pinned;

 private:
  void pin(const std::string& length, const Described& tensor, std::size_t axis) {
    if (length != std::to_string(tensor.shape[axis]))
      throw std::invalid_argument(
          phrase("axis {} of {} has length {}, not {}", axis, tensor.place, tensor.shape[axis], length));
    pinned.emplace(tensor.name, axis);
  }

  void measure(const std::string& name, const Described& tensor, std::size_t axis) {
    if (name.empty()) return;
    const std::int64_t length = lengths.try_emplace(name, tensor.shape[axis]).first->second;
    const std::string& first = first_with_.try_emplace(name, tensor.place).first->second;
    if (length != tensor.shape[axis]) {
      throw std::invalid_argument(phrase("{} has length {} in {}, but {} in {}", name, length, first,
                                         tensor.shape[axis], tensor.place));
    }
  }

  std::map<std::string, std::string> first_with_;
};

/// Keywords come after every position.
std::size_t position_of(const Described& input) {
  constexpr std::string_view prefix = "input";
  std::size_t position = std::numeric_limits<std::size_t>::max();
  if (input.place.starts_with(prefix))
    std::from_chars(input.place.data() + prefix.size(), input.place.data() + input.place.size(), position);
  return position;
}

/// A tensor that is passed twice is one slot, and may have one entry or two.
std::vector<Described> inputs_among(std::span<const Slot> slots, std::size_t entries) {
  std::vector<Described> distinct;
  std::vector<Described> passed;
  for (const Slot& slot : slots) {
    if (!slot.is_input()) continue;
    distinct.push_back({slot.name, slot.name, slot.shape, slot.dtype != Dtype::integer});
    passed.push_back(distinct.back());
    for (const std::string& alias : slot.aliases) passed.emplace_back(distinct.back()).place = alias;
  }
  std::ranges::stable_sort(passed, {}, position_of);
  return entries == distinct.size() ? distinct : passed;
}

}  // namespace

Axes fit_axes(std::string_view declared, std::span<const Slot> slots, std::span<const Output> outputs) {
  try {
    const std::size_t middle = declared.find(arrow);
    if (middle == std::string_view::npos) throw std::invalid_argument("no -> parts inputs from outputs");
    const std::vector<Entry> before = entries_in(declared.substr(0, middle));
    const std::vector<Entry> after = entries_in(declared.substr(middle + arrow.size()));
    std::vector<Described> floating;
    for (const Output& output : outputs) {
      if (output.dtype != Dtype::integer) floating.push_back({output.name, output.name, output.shape});
    }
    Fitting fitting;
    return {fitting.fit(before, inputs_among(slots, before.size()), "tensor input"),
            fitting.fit(after, floating, "floating output"), fitting.lengths, fitting.pinned};
  } catch (const std::invalid_argument& misfit) {
    throw std::invalid_argument(phrase("axes {}: {}", in_quotes(declared), misfit.what()));
  }
}

bool names_axis(std::string_view declared, std::string_view name) {
  return std::ranges::count(words_in(declared, " \t\r\n,->"), name) > 0;
}

}  // namespace gradgate
