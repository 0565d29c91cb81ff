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
inline constexpr Kind aliased_inputs{"aliased_inputs"};
inline constexpr Kind autograd{"autograd"};
inline constexpr Kind baked{"baked"};
inline constexpr Kind budget{"budget"};
inline constexpr Kind budgeted{"budgeted"};
inline constexpr Kind called_twice{"called_twice"};
inline constexpr Kind checkpointed{"checkpointed"};
inline constexpr Kind coarse{"coarse"};
inline constexpr Kind cold{"cold"};
inline constexpr Kind compiled{"compiled"};
inline constexpr Kind constant{"constant"};
inline constexpr Kind count{"count"};
inline constexpr Kind custom_operator{"custom_operator"};
inline constexpr Kind detached{"detached"};
inline constexpr Kind differentiated_twice{"differentiated_twice"};
inline constexpr Kind differs{"differs"};
inline constexpr Kind drift{"drift"};
inline constexpr Kind extra{"extra"};
inline constexpr Kind fallback{"fallback"};
inline constexpr Kind flat{"flat"};
inline constexpr Kind form{"form"};
inline constexpr Kind inconclusive{"inconclusive"};
inline constexpr Kind incremental{"incremental"};
inline constexpr Kind inert{"inert"};
inline constexpr Kind infinite{"infinite"};
inline constexpr Kind kinks{"kinks"};
inline constexpr Kind ladder{"ladder"};
inline constexpr Kind layout{"layout"};
inline constexpr Kind leak{"leak"};
inline constexpr Kind left_out{"left_out"};
inline constexpr Kind localised{"localised"};
inline constexpr Kind mapped{"mapped"};
inline constexpr Kind materialised{"materialised"};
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
inline constexpr Kind output_changed{"output_changed"};
inline constexpr Kind outside_bracket{"outside_bracket"};
inline constexpr Kind overwritten{"overwritten"};
inline constexpr Kind partial_gradient{"partial_gradient"};
inline constexpr Kind passed_over{"passed_over"};
inline constexpr Kind precision{"precision"};
inline constexpr Kind random_in_eval{"random_in_eval"};
inline constexpr Kind range{"range"};
inline constexpr Kind recomputed{"recomputed"};
inline constexpr Kind refused{"refused"};
inline constexpr Kind regression{"regression"};
inline constexpr Kind role{"role"};
inline constexpr Kind scaled{"scaled"};
inline constexpr Kind second_instance{"second_instance"};
inline constexpr Kind severed{"severed"};
inline constexpr Kind shape{"shape"};
inline constexpr Kind sharded{"sharded"};
inline constexpr Kind shared{"shared"};
inline constexpr Kind sign{"sign"};
inline constexpr Kind size{"size"};
inline constexpr Kind split{"split"};
inline constexpr Kind stale{"stale"};
inline constexpr Kind surrogate{"surrogate"};
inline constexpr Kind sweep{"sweep"};
inline constexpr Kind throws{"throws"};
inline constexpr Kind tie{"tie"};
inline constexpr Kind tolerance{"tolerance"};
inline constexpr Kind transfer{"transfer"};
inline constexpr Kind transposed{"transposed"};
inline constexpr Kind unchecked{"unchecked"};
inline constexpr Kind unexpected_pass{"unexpected_pass"};
inline constexpr Kind unfinished{"unfinished"};
inline constexpr Kind unregistered{"unregistered"};
inline constexpr Kind unrepeatable{"unrepeatable"};
inline constexpr Kind unused_output{"unused_output"};
inline constexpr Kind unvalidated{"unvalidated"};
inline constexpr Kind unverified{"unverified"};
inline constexpr Kind zero{"zero"};

}  // namespace kinds
}  // namespace gradgate
