// The "options" of a manifest: names that each take other values in turn, in every case.
#pragma once

#include <optional>
#include <vector>

#include "adapters/shader/manifest/node.h"
#include "harness/subject/case.h"

namespace gradgate::shader {

/// Each option's `usual` is its value at this size, or at the first. It is empty if a sweep or an expression
/// gives that value.
std::vector<Swept> read_options(Json manifest, std::size_t size = 0);

/// The manifest with the options among `given` in the place of the sizes or constants of their names. An
/// option that nothing defines becomes a constant, whose default is its first value.
Json with_options(Json manifest, const Parameters& given);

}  // namespace gradgate::shader
