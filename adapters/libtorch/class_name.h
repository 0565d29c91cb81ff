// The names of classes, as their authors write them.
#pragma once

#include <c10/util/Type.h>

#include <string>
#include <string_view>
#include <typeinfo>

namespace gradgate::libtorch {

/// The qualified name of the object's dynamic type, without anonymous namespaces.
template <class Object>
std::string class_name(const Object& object) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string name = c10::demangle(typeid(object).name());
  for (auto at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous)) {
    name.erase(at, anonymous.size());
  }
  return name;
}

}  // namespace gradgate::libtorch
