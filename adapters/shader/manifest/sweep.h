// The "sweep" of a manifest: names that range over many values in one case.
#pragma once

#include <span>
#include <vector>

#include "adapters/shader/manifest/node.h"
#include "harness/subject/case.h"

namespace gradgate::shader {

/// `first` is the manifest's first size, which must have each name and gives it its default. Without a size,
/// the default is the first value.
std::vector<Swept> read_sweep(const Node& sweep, const Variables* first);

/// The value of each swept name. Throws std::invalid_argument for one that is not a number.
Variables point_of(std::span<const Swept> sweep, const Parameters& given);

}  // namespace gradgate::shader
