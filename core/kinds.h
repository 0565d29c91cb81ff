// The patterns that findings name. docs/contracts.md says what each means.
#pragma once

#include <string>
#include <string_view>

namespace gradgate {

/// Finding::kind is text, as reports hold it. Code names it by one of these.
struct Kind {
  std::string_view name;

  operator std::string() const { return std::string(name); }
  friend bool operator==(Kind kind, const std::string& text) { return kind.name == text; }
};

namespace kinds {

inline constexpr Kind accumulation{"accumulation"};
inline constexpr Kind autograd{"autograd"};
inline constexpr Kind baked{"baked"};
inline constexpr Kind budget{"budget"};
inline constexpr Kind coarse{"coarse"};
inline constexpr Kind cold{"cold"};
inline constexpr Kind constant{"constant"};
inline constexpr Kind count{"count"};
inline constexpr Kind differs{"differs"};
inline constexpr Kind extra{"extra"};
inline constexpr Kind fallback{"fallback"};
inline constexpr Kind flat{"flat"};
inline constexpr Kind inconclusive{"inconclusive"};
inline constexpr Kind inert{"inert"};
inline constexpr Kind infinite{"infinite"};
inline constexpr Kind kinks{"kinks"};
inline constexpr Kind ladder{"ladder"};
inline constexpr Kind layout{"layout"};
inline constexpr Kind left_out{"left_out"};
inline constexpr Kind localised{"localised"};
inline constexpr Kind misaligned{"misaligned"};
inline constexpr Kind mismatch{"mismatch"};
inline constexpr Kind missing{"missing"};
inline constexpr Kind mode{"mode"};
inline constexpr Kind nan{"nan"};
inline constexpr Kind needs_input_gradient{"needs_input_gradient"};
inline constexpr Kind no_descent{"no_descent"};
inline constexpr Kind no_float64{"no_float64"};
inline constexpr Kind not_restored{"not_restored"};
inline constexpr Kind not_updated{"not_updated"};
inline constexpr Kind outside_bracket{"outside_bracket"};
inline constexpr Kind overwritten{"overwritten"};
inline constexpr Kind precision{"precision"};
inline constexpr Kind regression{"regression"};
inline constexpr Kind role{"role"};
inline constexpr Kind scaled{"scaled"};
inline constexpr Kind severed{"severed"};
inline constexpr Kind shape{"shape"};
inline constexpr Kind shared{"shared"};
inline constexpr Kind sign{"sign"};
inline constexpr Kind stale{"stale"};
inline constexpr Kind surrogate{"surrogate"};
inline constexpr Kind throws{"throws"};
inline constexpr Kind tie{"tie"};
inline constexpr Kind transfer{"transfer"};
inline constexpr Kind transposed{"transposed"};
inline constexpr Kind unchecked{"unchecked"};
inline constexpr Kind unexpected_pass{"unexpected_pass"};
inline constexpr Kind unregistered{"unregistered"};
inline constexpr Kind unrepeatable{"unrepeatable"};
inline constexpr Kind zero{"zero"};

}  // namespace kinds
}  // namespace gradgate
