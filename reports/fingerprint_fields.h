// A fingerprint in JSON. Its rows are arrays, because keys would take most of a baseline's bytes.
#pragma once

#include "harness/base/fingerprint.h"
#include "harness/base/json/codec.h"

namespace gradgate {

Json encode_fingerprint(const Fingerprint& fingerprint);
/// Throws BadValue, naming the place.
Fingerprint decode_fingerprint(const Json& json);

}  // namespace gradgate
