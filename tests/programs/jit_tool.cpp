// Compiles `x = VALUE` from value.h, and prints the number of compilations and then x.
// Usage: jit-tool cpu|gpu INCLUDE_DIR [FLAG...]
#include <iostream>
#include <strata/jit.hpp>

#include "../../src/jit/compiler.hpp"

namespace st = strata;

int main(int argc, char** argv) try {
  const st::jit::options options{.include_dirs = {argv[2]},
                                 .flags = {argv + 3, argv + argc},
                                 .preamble = "#include \"value.h\""};
  st::array<long, 0> x;
  if (std::string_view(argv[1]) == "cpu") {
    st::jit::elementwise("long& x", "x = VALUE", options)(x);
  } else {
    x() = st::jit::module("", options).size_of("char[VALUE]");
  }
  std::cout << st::detail::compilations() << ' ' << x() << '\n';
  return 0;
} catch (const st::jit::compile_error& e) {
  std::cout << e.what() << '\n';
  return 1;
}
