#include "contracts/state/fingerprint/values.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "contracts/state/fingerprint/sketch.h"
#include "harness/base/phrase.h"
#include "harness/subject/magnitude.h"

namespace gradgate::fingerprints {
namespace {

/// With fewer numbers than this, an example may be positive or small by chance.
constexpr std::int64_t enough_to_tell = 20;

bool is_mask(double value) { return !ordinary(value) || value <= -1e6; }

/// Of the values, other than masks, of one or two tensors.
struct Moments {
  double count = 0;
  double mean = 0;
  double spread = 0;
  double kurtosis = 3;
  double lowest = INFINITY;
  double highest = -INFINITY;
  bool whole = true;
  double mask = 0;  ///< One of them, if there are any.
};

void for_each_value(const std::vector<SnapshotPtr>& tensors, const auto& visit) {
  Values scratch;
  for (const SnapshotPtr& tensor : tensors) {
    for_each_chunk({0, tensor->size()}, [&](Range range) {
      for (const double value : tensor->chunk(range, scratch)) visit(value);
    });
  }
}

Moments moments_of(const std::vector<SnapshotPtr>& tensors) {
  Moments seen;
  double sum = 0;
  for_each_value(tensors, [&](double value) {
    if (is_mask(value)) {
      seen.mask = value;
      return;
    }
    ++seen.count;
    sum += value;
    seen.lowest = std::min(seen.lowest, value);
    seen.highest = std::max(seen.highest, value);
    seen.whole = seen.whole && value == std::floor(value);
  });
  if (seen.count == 0) return seen;
  seen.mean = seen.lowest == seen.highest ? seen.lowest : sum / seen.count;
  double second = 0;
  double fourth = 0;
  for_each_value(tensors, [&](double value) {
    const double square = is_mask(value) ? 0 : (value - seen.mean) * (value - seen.mean);
    second += square;
    fourth += square * square;
  });
  seen.spread = std::sqrt(second / seen.count);
  if (second > 0) seen.kurtosis = fourth * seen.count / (second * second);
  return seen;
}

/// Evenly spaced runs of a large tensor, which give its statistics well enough.
SnapshotPtr sampled(const SnapshotPtr& values) {
  constexpr std::int64_t runs = 256;
  constexpr std::int64_t length = 256;
  if (values->size() <= runs * length) return values;
  Values sample(runs * length);
  for (std::int64_t run = 0; run < runs; ++run)
    values->read(run * (values->size() / runs), std::span(sample).subspan(run * length, length));
  return hold(sample);
}

/// A projection of what `term` makes of each value, of about the size of one term.
double projected(const Snapshot& values, const auto& term) {
  double sum = 0;
  Values scratch;
  Values weights;
  for_each_chunk({0, values.size()}, [&](Range range) {
    weights.resize(range.size());
    draw(Key(0).fork("pattern"), range.begin, weights);
    const std::span chunk = values.chunk(range, scratch);
    for (std::size_t i = 0; i < chunk.size(); ++i)
      sum += weights[i] * (is_mask(chunk[i]) ? 1 : term(chunk[i]));
  });
  return sum / std::sqrt(std::max<double>(values.size(), 1));
}

double pattern_of(const Snapshot& values, const Moments& own) {
  if (own.spread == 0) return 0;
  return std::round(1e5 * projected(values, [&](double value) { return (value - own.mean) / own.spread; })) /
         1e5;
}

/// Differs if any elements do, however small beside the others, but not if only their last bits do.
std::string digest_of_draws(const Snapshot& values) {
  return phrase("{:.3f}", projected(values, [](double value) {
                  return std::copysign(std::sqrt(std::sqrt(std::abs(value))), value);
                }));
}

/// `seen` holds the tensor under each seed that gives it other values.
InitialValues initial_values(const std::vector<SnapshotPtr>& seen, const Moments& all, bool random) {
  const Moments own = moments_of({seen.front()});
  const double unit = std::max(all.spread, std::abs(all.mean));
  InitialValues initial{.mean = std::abs(all.mean) < 1e-3 * unit ? 0 : with_digits(all.mean, 3),
                        .spread = with_digits(all.spread, 3),
                        .pattern = pattern_of(*seen.front(), own)};
  if (!random) return initial;
  // Heavy tails, as of a sparse tensor, make a spread less certain.
  const double samples = all.count * std::min(1.0, 2 / std::max(all.kurtosis - 1, 1.0));
  initial.samples = std::max(1.0, with_digits(samples, 1));
  // Elements that share one random factor are not independent draws.
  const Moments other = moments_of({seen.back()});
  if (own.spread == 0 || differ({own.mean, own.spread, samples, 0}, {other.mean, other.spread, samples, 1}))
    initial.samples = 1;
  return initial;
}

bool all_rows(const std::vector<SnapshotPtr>& seen, std::int64_t width, const auto& holds) {
  return width >= 4 && std::ranges::all_of(seen, [&](const SnapshotPtr& tensor) {
           const Values values = values_of(*tensor);
           for (auto row = values.begin(); values.end() - row >= width; row += width) {
             if (!holds(Values(row, row + width))) return false;
           }
           return true;
         });
}

/// Random whole numbers may be indices, so the draw stays among those that any vocabulary has. Numbers that
/// are sorted, or lie far from 0, are kept.
void choose_discrete(Recipe& recipe, const Slot& slot, const std::vector<SnapshotPtr>& seen,
                     const Moments& all) {
  const std::int64_t width = slot.shape.empty() ? 1 : slot.shape.back();
  const auto is_permutation = [](Values row) {
    Values counting(row.size());
    std::iota(counting.begin(), counting.end(), 0);
    std::ranges::sort(row);
    return row == counting;
  };
  if (slot.float8) {
    recipe.draw = Draw::index;
    recipe.high = 4;
  } else if (all.mask != 0 || all.lowest <= -1e4) {
    if (all.highest != 0) return;
    recipe.draw = Draw::two_valued;
    recipe.high = all.mask != 0 ? all.mask : all.lowest;
  } else if (all.highest == 1) {
    recipe.draw = Draw::two_valued;
    recipe.high = 1;
  } else if (all_rows(seen, width, is_permutation)) {
    recipe.draw = Draw::permutation;
  } else if (all.highest >= 2 && !(all.count >= 8 && all.lowest > all.highest - all.lowest + 1) &&
             !all_rows(seen, width, [](const Values& row) { return std::ranges::is_sorted(row); })) {
    recipe.draw = Draw::index;
    recipe.high = all.count >= 24 && all.highest >= 4 ? 4 : 2;
  }
}

void choose_input(Recipe& recipe, const Slot& slot, const Snapshot& values, const Moments& all,
                  const Declarations& declared) {
  const auto domain = std::ranges::find(declared.domains, slot.name, &detail::Domain::input);
  if (domain != declared.domains.end() && (domain->low || domain->high)) {
    recipe.draw = Draw::in_domain;
    recipe.low = domain->low.value_or(-INFINITY);
    recipe.high = domain->high.value_or(INFINITY);
    return;
  }
  recipe.form = all.spread > 0 && all.mask == 0 ? form_of(slot, values) : Form::none;
  const bool telling = all.count >= enough_to_tell;
  const bool positive = telling && all.highest > 0 && (all.lowest >= 0 || all.mean > 1.5 * all.spread);
  recipe.draw = recipe.form != Form::none ? Draw::in_form : positive ? Draw::positive : Draw::either_sign;
  recipe.may_grow = !positive && !(telling && all.lowest >= -1 && all.highest <= 1);
}

/// In (0, 1).
double uniform(Key key, std::int64_t position) {
  return (static_cast<double>(key.fork(position).bits() >> 41U) + 0.5) * 0x1p-23;
}

double element_in_form(Key key, std::int64_t position, std::int64_t side, Form form) {
  const std::int64_t row = position / side % side;
  const std::int64_t column = position % side;
  if (row == column) return 1 + uniform(key, position);
  if (form == (row < column ? Form::lower_triangular : Form::upper_triangular)) return 0;
  const std::int64_t mirrored = position + (column - row) * (side - 1);
  return (2 * uniform(key, std::min(position, mirrored)) - 1) / static_cast<double>(side);
}

/// Each row in another order, the same for one key.
SnapshotPtr permutations(Key key, std::int64_t size, std::int64_t width) {
  Values values(size);
  for (std::int64_t start = 0; start < size; start += width) {
    const std::span row = std::span(values).subspan(start, width);
    std::iota(row.begin(), row.end(), 0);
    std::ranges::stable_sort(row, {},
                             [&](double place) { return uniform(key, start + std::llround(place)); });
  }
  return hold(values);
}

double element_at(const Setting& setting, const Recipe& recipe, Key key, std::int64_t position,
                  std::int64_t width) {
  const double chance = uniform(key, position);
  const double inside = 0.05 + 0.9 * chance;
  const double scale = recipe.may_grow ? setting.scale : std::min(setting.scale, 1.0);
  switch (recipe.draw) {
    case Draw::either_sign:
      return scale * (setting.positive ? inside : 1.9 * chance - 0.95);
    case Draw::in_domain:
      if (!std::isfinite(recipe.low)) return recipe.high - scale * inside;
      return recipe.low + inside * (std::isfinite(recipe.high) ? recipe.high - recipe.low : scale);
    case Draw::in_form:
      return element_in_form(key, position, width, recipe.form);
    case Draw::two_valued:
      return (position / width + position % width) % 2 == 0 ? recipe.high : 0;
    case Draw::index:
      return 1 + std::floor(chance * recipe.high);
    default:
      return scale * inside;
  }
}

}  // namespace

Instance::Instance(const Trial& trial, Twin twin) : rig(trial, twin) {
  std::map<std::string, SnapshotPtr> before;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) before[rig.slots()[i].name] = rig.point(i);
  rig.settle();
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const SnapshotPtr& earlier = before[rig.slots()[i].name];
    initial.push_back(earlier && earlier->size() == rig.slots()[i].size() ? earlier : rig.point(i));
  }
}

std::vector<Recipe> recipes_for(const Instance& own, const Instance& other) {
  const std::vector<Slot>& slots = own.rig.slots();
  std::vector<std::vector<SnapshotPtr>> seen;
  std::set<Role> seeded;  // The roles of the tensors that follow the seed.
  for (std::size_t i = 0; i < slots.size(); ++i) {
    seen.push_back({own.initial[i]});
    const auto place = other.rig.find(slots[i].name);
    const SnapshotPtr& theirs = place ? other.initial[*place] : own.initial[i];
    if (theirs->size() == own.initial[i]->size() && !own.initial[i]->first_difference(*theirs)) continue;
    seen.back().push_back(theirs);
    seeded.insert(slots[i].role);
  }
  std::vector<Recipe> recipes;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    if (slot.is_weight() && slot.dtype != Dtype::integer)
      std::ranges::transform(seen[i], seen[i].begin(), sampled);
    const Moments all = moments_of(seen[i]);
    const bool varies = seen[i].size() > 1;
    // A case may fix the seed itself. Its values are then still draws, which a refactor can put in another
    // order.
    const bool seed_is_fixed = slot.role == Role::parameter ? !seeded.contains(slot.role) : seeded.empty();
    const bool lone_weight = slot.is_weight() && slot.size() == 1 && !all.whole;
    Recipe& recipe = recipes.emplace_back(Recipe{
        .name = slot.name,
        .random = varies || (seed_is_fixed && slot.role != Role::buffer && (all.spread > 0 || lone_weight))});
    for (const std::string& alias : slot.aliases) recipe.name = std::min(recipe.name, alias);
    recipe.initial = initial_values(seen[i], all, recipe.random);
    if (recipe.random) recipe.draws = digest_of_draws(*seen[i].front());
    const bool one_value = all.spread == 0 && all.mask == 0;
    if (slot.dtype == Dtype::integer ||
        (all.whole && !slot.is_weight() && !(slot.role == Role::input && one_value))) {
      if (recipe.random) choose_discrete(recipe, slot, seen[i], all);
      // Under a fixed seed, tokens are likely to be random, and masks and short lists to be written out.
      const bool like_tokens = slot.is_input() && recipe.draw == Draw::index && all.count >= 8;
      if (!varies && !like_tokens) recipe.draw = Draw::kept;
    } else if (slot.is_weight()) {
      recipe.draw = Draw::weight;
    } else if (!recipe.random && !one_value && seeded.contains(Role::input)) {
      // A table beside a random input, such as one of sines, may have a structure that the layer relies on.
      recipe.draw = Draw::kept;
    } else if (slot.role == Role::input || (slot.role == Role::constant && varies)) {
      choose_input(recipe, slot, *own.initial[i], all, own.rig.trial().declared);
    } else if (varies) {
      recipe.draw = Draw::statistic;
      recipe.may_grow = false;
    }
  }
  return recipes;
}

SnapshotPtr values_at(const Setting& setting, const Instance& instance, std::size_t slot,
                      const Recipe& recipe) {
  if (setting.as_built || recipe.draw == Draw::kept) return instance.initial[slot];
  const Slot& tensor = instance.rig.slots()[slot];
  const Key key = Key(0).fork("values").fork(recipe.name);
  const std::int64_t width = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (recipe.draw == Draw::permutation) return permutations(key, tensor.size(), width);
  const double fan_in =
      tensor.shape.size() > 1 && tensor.size() > 0 ? static_cast<double>(tensor.size()) / tensor.shape[0] : 1;
  const double magnitude = setting.scale / std::sqrt(std::max(fan_in, 4.0));
  // Every precision and engine gets the same numbers.
  const Dtype dtype = coarser(Dtype::float32, instance.rig.trial().shipped_type(tensor));
  return hold(tensor.size(), [&](std::int64_t offset, std::span<double> values) {
    if (recipe.draw == Draw::weight) {
      draw(key, offset, values);
      for (double& value : values) value = magnitude * (setting.positive ? std::abs(value) : value);
    } else {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = element_at(setting, recipe, key, offset + static_cast<std::int64_t>(i), width);
    }
    round_to(dtype, values);
  });
}

Key digest_of(const Setting& setting, const std::vector<Recipe>& recipes) {
  // A sum, because the order of the slots must not matter.
  std::uint64_t sum = 0;
  for (const Recipe& recipe : recipes) {
    std::string text;
    if (setting.as_built || recipe.draw == Draw::kept) {
      text = recipe.draws;
    } else if (recipe.draw != Draw::weight && recipe.draw != Draw::statistic) {
      const bool alike = setting.positive && recipe.draw == Draw::either_sign;
      text = phrase("{} {} {} {} {}", static_cast<int>(alike ? Draw::positive : recipe.draw), recipe.low,
                    recipe.high, static_cast<int>(recipe.form), setting.scale > 1 && recipe.may_grow);
    }
    if (!text.empty()) sum += Key(0).fork(recipe.name).fork(text).bits();
  }
  return Key(sum);
}

}  // namespace gradgate::fingerprints
