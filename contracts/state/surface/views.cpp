#include "contracts/state/surface/views.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

constexpr std::int64_t foreign = -1;

/// For each position of a view, the slot that it shows, or `foreign`.
using Owners = std::vector<std::int64_t>;
using View = std::function<std::optional<Values>()>;

std::int64_t occurrences(std::span<const double> whole, const Values& part) {
  std::int64_t count = 0;
  for (; const auto found = std::ranges::search(whole, part); ++count) whole = {found.end(), whole.end()};
  return count;
}

class ViewCheck {
 public:
  ViewCheck(Rig& rig, Surface& surface) : rig_(rig), surface_(surface) {
    for (std::size_t i = 0; i < rig.slots().size(); ++i) {
      if (!rig.slots()[i].is_input() && rig.slots()[i].dtype != Dtype::integer) state_.push_back(i);
    }
  }

  std::vector<Finding> run() {
    const std::optional<Owners> flat = owners([&] { return surface_.flat_vector(); });
    const std::optional<Owners> stream = owners([&] { return joined_chunks(); });
    if (flat && stream && flat->size() != stream->size()) {
      compare_views(*flat, *stream);
    } else if (flat || stream) {
      check_complete(flat ? *flat : *stream, flat ? "flat vector" : "chunk stream");
      if (flat && stream && findings_.empty()) compare_views(*flat, *stream);
    }
    if (findings_.empty()) check_count(flat ? flat : stream, flat ? "flat vector" : "chunk stream");
    if (findings_.empty() && flat) check_writing(*flat);
    if (findings_.empty() && rig_.is_settled()) check_gradient(flat);
    return findings_;
  }

 private:
  const Slot& slot(std::size_t index) const { return rig_.slots()[index]; }

  std::optional<Values> joined_chunks() const {
    const auto chunks = surface_.chunks();
    if (!chunks) return std::nullopt;
    Values joined;
    for (const Values& chunk : *chunks) joined.insert(joined.end(), chunk.begin(), chunk.end());
    return joined;
  }

  /// Reads a view while each tensor holds `contents(slot)`.
  std::optional<Values> showing(const View& view, const std::function<Values(std::size_t)>& contents) {
    std::vector<SnapshotPtr> kept;
    for (const std::size_t i : state_) {
      kept.push_back(rig_.point(i));
      rig_.assign(i, hold(contents(i)));
    }
    std::optional<Values> seen = view();
    for (std::size_t k = 0; k < state_.size(); ++k) rig_.assign(state_[k], std::move(kept[k]));
    return seen;
  }

  /// Fills each tensor with its own number, in two digits that any type holds, and sees where they show.
  std::optional<Owners> owners(const View& view) {
    if (!view()) return std::nullopt;
    constexpr std::int64_t base = 128;
    const auto low = showing(view, [&](std::size_t i) { return Values(slot(i).size(), 1.0 + i % base); });
    if (!low) return std::nullopt;
    const auto high = showing(
        view, [&](std::size_t i) { return Values(slot(i).size(), -1.0 - std::floor(1.0 * i / base)); });
    Owners result(low->size(), foreign);
    for (std::size_t i = 0; i < std::min(low->size(), high->size()); ++i) {
      const double number = (*low)[i] - 1 - base * ((*high)[i] + 1);
      if ((*low)[i] >= 1 && (*high)[i] <= -1 && number < static_cast<double>(rig_.slots().size()))
        result[i] = std::lround(number);
    }
    return result;
  }

  static std::int64_t share(const Owners& view, std::size_t index) { return std::ranges::count(view, index); }

  void fail(std::size_t index, Kind kind, std::string message, std::string hint) {
    findings_.push_back(about(slot(index), kind, std::move(message), std::move(hint)));
  }

  void compare_views(const Owners& flat, const Owners& stream) {
    const std::string counts =
        phrase("the flat vector has {} elements and the chunk stream {}", flat.size(), stream.size());
    for (const std::size_t i : state_) {
      if (share(flat, i) == share(stream, i)) continue;
      fail(i, kinds::count,
           phrase("{}: of this tensor they hold {} and {}", counts, share(flat, i), share(stream, i)),
           one_walk);
    }
    if (findings_.empty() && flat != stream) {
      findings_.push_back({.kind = kinds::count,
                           .message = counts + ", and they are not the same ones in the same order",
                           .hint = one_walk});
    }
  }

  void check_complete(const Owners& view, std::string_view name) {
    for (const std::size_t i : state_) {
      const std::int64_t held = share(view, i);
      const auto names = std::ssize(slot(i).aliases) + 1;
      const bool whole = held == slot(i).size() || held == names * slot(i).size();
      if (whole || (held == 0 && slot(i).role != Role::parameter)) continue;
      fail(i, kinds::count,
           phrase("the {} holds {} elements of this tensor, which has {}", name, held, slot(i).size()),
           one_walk);
    }
  }

  void check_count(const std::optional<Owners>& view, std::string_view name) {
    const std::optional<std::int64_t> declared = surface_.declared_count();
    if (!declared) return;
    // With no view to go by, a count may stop after the trainable tensors, the frozen ones or the buffers.
    std::int64_t actual = 0;
    for (const Role role : {Role::parameter, Role::frozen, Role::buffer}) {
      for (const std::size_t i : state_) actual += slot(i).role == role ? slot(i).size() : 0;
      if (!view && actual == *declared) return;
    }
    if (view) actual = std::ssize(*view);
    if (actual == *declared) return;
    const std::string message = phrase("the layer declares {} elements, and its {} holds {}", *declared,
                                       view ? name : "registry", actual);
    for (const std::size_t i : making_up(std::abs(actual - *declared))) {
      fail(i, kinds::count, phrase("{}; this tensor has {}", message, slot(i).size()), one_walk);
    }
    if (findings_.empty()) findings_.push_back({.kind = kinds::count, .message = message, .hint = one_walk});
  }

  /// The shortest run of neighbouring tensors with this many elements; empty if there is none.
  std::vector<std::size_t> making_up(std::int64_t elements) const {
    for (std::size_t length = 1; length <= state_.size(); ++length) {
      for (auto first = state_.begin(); first + length <= state_.end(); ++first) {
        const auto add = [&](std::int64_t sum, std::size_t i) { return sum + slot(i).size(); };
        if (std::accumulate(first, first + length, std::int64_t{0}, add) == elements)
          return {first, first + length};
      }
    }
    return {};
  }

  /// Tensors of a view whose positions differ between two vectors.
  std::vector<std::size_t> differing(const Owners& view, const Values& expected, const Values& found) const {
    std::vector<std::size_t> slots;
    for (std::size_t i = 0; i < view.size(); ++i) {
      const bool same = i < found.size() && (expected[i] == found[i] || std::isnan(expected[i]));
      if (!same && view[i] != foreign && std::ranges::count(slots, view[i]) == 0) slots.push_back(view[i]);
    }
    return slots;
  }

  void check_writing(const Owners& flat) {
    const View view = [&] { return surface_.flat_vector(); };
    const Values wanted = *showing(view, [&](std::size_t i) {
      Values values(slot(i).size());
      draw(rig_.trial().key().fork(i), 0, values);
      round_to(Dtype::bfloat16, values);
      return values;
    });
    try {
      if (!surface_.set_flat_vector(wanted)) return;
    } catch (const LayerError& error) {
      findings_.push_back(
          {.kind = kinds::not_restored,
           .message = phrase("writing a flat vector of the layer's own length throws: {}", error.what()),
           .hint = one_walk});
      return;
    }
    for (const std::size_t i : differing(flat, wanted, *view())) {
      fail(i, kinds::not_restored, "it is part of the flat vector, but writing that vector does not set it",
           one_walk);
    }
    for (const std::size_t i : state_) rig_.assign(i, rig_.point(i));
  }

  void check_gradient(const std::optional<Owners>& flat) {
    rig_.backward(random_upstream(rig_.forward(), rig_.trial().key()));
    const std::optional<Values> found = surface_.flat_gradient();
    if (!found || !flat) return;
    std::map<std::size_t, Values> gradients;
    for (const std::size_t i : state_)
      gradients[i] = slot(i).differentiable() ? values_of(*rig_.gradient(i)) : Values(slot(i).size());
    // With each gradient in its tensor's place, the flat vector is what the flat gradient should be.
    const Values full =
        *showing([&] { return surface_.flat_vector(); }, [&](std::size_t i) { return gradients[i]; });
    for (const Role last : {Role::buffer, Role::frozen, Role::parameter}) {
      Owners view;
      Values expected;
      for (std::size_t i = 0; i < flat->size(); ++i) {
        const std::int64_t owner = (*flat)[i];
        if (owner == foreign ? last != Role::buffer : slot(owner).role > last) continue;
        view.push_back(owner);
        expected.push_back(full[i]);
      }
      if (view.size() != found->size()) continue;
      for (const std::size_t i : differing(view, expected, *found)) {
        fail(i, kinds::misaligned,
             "the flat gradient does not hold its gradient where the flat vector holds it", one_walk);
      }
      return;
    }
    const std::string message =
        phrase("the flat gradient has {} elements and the flat vector {}", found->size(), flat->size());
    for (const auto& [i, gradient] : gradients) {
      if (std::ranges::all_of(gradient, [](double value) { return value == 0; })) continue;
      const std::int64_t times = occurrences(*found, gradient);
      if (times == occurrences(full, gradient)) continue;
      fail(i, kinds::misaligned, phrase("{}; this tensor's gradient is in it {} times", message, times),
           one_walk);
    }
    if (findings_.empty())
      findings_.push_back({.kind = kinds::misaligned, .message = message, .hint = one_walk});
  }

  static constexpr const char* one_walk = "derive every view from one walk over the layer's tensors";

  Rig& rig_;
  Surface& surface_;
  std::vector<std::size_t> state_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_views(Rig& rig) {
  Surface* surface = rig.subject().surface();
  return surface == nullptr ? std::vector<Finding>() : ViewCheck(rig, *surface).run();
}

}  // namespace gradgate
