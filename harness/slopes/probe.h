// Judging tensors at one point, as cheaply as honesty allows.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "harness/slopes/point.h"
#include "harness/slopes/verdict.h"

namespace gradgate {

using Judgements = std::map<std::size_t, Judgement>;

/// Judges each slot, whose claims must be finite. A slot that got no gradient is taken to claim zero.
/// Those in `failed` did so at an earlier point.
Judgements probe(Point& point, const std::vector<std::size_t>& slots,
                 const std::set<std::size_t>& failed = {});

}  // namespace gradgate
