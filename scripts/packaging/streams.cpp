// Since GCC 13 the C++ library sets up std::cout by itself, and <iostream> only refers to this symbol. An
// older library waits to be asked.
#include <ios>

void ios_base_library_init() __asm__("_ZSt21ios_base_library_initv");
void ios_base_library_init() {}

namespace {
[[gnu::init_priority(101)]] const std::ios_base::Init streams;
}
