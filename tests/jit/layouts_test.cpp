// Random layouts through formulas, against plain loops.
#include "../property/trial.hpp"
#include "../support/jit.hpp"

using namespace property;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

namespace {

/// The functions of trial.hpp, as text.
const st::jit::options helpers{.preamble = R"(
  struct three { uint8_t parts[3]; };
  template <class T> STRATA_HD uint64_t digest(T value) { return value; }
  STRATA_HD uint64_t digest(three v) { return (v.parts[0] * 31 + v.parts[1]) * 31 + v.parts[2]; }
  template <class T> STRATA_HD void assign(T& to, uint64_t bits) { to = T(bits); }
  STRATA_HD void assign(three& to, uint64_t bits) { for (auto& p : to.parts) p = bits = bits * 5 + 1; })"};

template <class Trial>
void run_through(const elementwise& formula) {
  const auto loop = [&](const auto&... arguments) { formula(arguments...); };
  for (int seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const scene before = Trial::make(d);
    const scene after = Trial::expected(before);
    REQUIRE(Trial::template agrees<st::device>(st::gpu, before, after, loop));
    REQUIRE(Trial::template agrees<st::host>(st::cpu.threads(1 + seed % 3), before, after, loop));
    REQUIRE(Trial::template agrees<st::host>(st::serial, before, after, loop));
  }
}

}  // namespace

TEST_CASE("random layouts through jit: updates of 2-byte elements") {
  run_through<trial<update, 3, uint16_t, uint16_t, uint16_t>>(
      {"uint16_t& x, uint16_t y, uint16_t z", "if (y % 4 != 0) x += 3 * y + 7 * z;"});
}

TEST_CASE("random layouts through jit: two outputs and indices") {
  run_through<trial<spread, 3, uint32_t, uint16_t, uint32_t>>(
      {"auto& x, auto& y, auto z, auto at",
       "x = (at[0] * 101 + at[1]) * 101 + at[2] + y; y += z;"});
}

TEST_CASE("random layouts through jit: structs beside wider elements") {
  using three = record<uint8_t, 3>;
  run_through<trial<overwrite, 3, three, three, uint64_t>>(
      {"three& x, three y, uint64_t z", "assign(x, 3 * digest(y) + 7 * digest(z));", helpers});
}
