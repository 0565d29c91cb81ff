// Declarations as their authors write them in JSON: in a shader manifest, or in a C case.
#pragma once

#include <filesystem>
#include <span>

#include "harness/base/json/codec.h"
#include "harness/subject/candidates.h"

namespace gradgate {

/// The keys of Declarations that an author may set.
std::span<const char* const> authored_keys();

/// Throws BadValue, also for any other key. A surrogate may be given as its reason alone.
Declarations decode_authored(Json object);

/// From {"target": ..., "case": ..., "engine": ...}, or the engine alone. The path is relative to `folder`.
/// Throws BadValue.
ReferenceTarget decode_reference(const Json& object, const std::filesystem::path& folder);

}  // namespace gradgate
