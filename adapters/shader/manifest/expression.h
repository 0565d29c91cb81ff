// The arithmetic that a manifest may use for shapes, constants and group counts.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace gradgate::shader {

using Variables = std::map<std::string, double, std::less<>>;

/// Real arithmetic with + - * / // % << >>, parentheses, and the functions of docs/shaders.md.
/// Throws std::invalid_argument for bad syntax, an unknown name, or a result that is not finite.
double evaluate(std::string_view expression, const Variables& variables);

/// Whether an expression could refer to a variable of this name.
bool is_variable_name(std::string_view name);

}  // namespace gradgate::shader
