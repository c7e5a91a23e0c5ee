// Random layouts against plain loops, for each size of element that has packs.
#include "trial.hpp"

using namespace property;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

TEST_CASE("random layouts: 1-byte elements") {
  trial<overwrite, 3, uint8_t, uint8_t, uint8_t>::run(
      600, every_cpu_path + "streaming" + "alias copy", every_gpu_path + "alias copy");
}

TEST_CASE("random layouts: 2-byte elements") {
  trial<update, 3, uint16_t, uint16_t, uint16_t>::run(500, every_cpu_path, every_gpu_path);
}

TEST_CASE("random layouts: 8-byte elements beside narrower ones") {
  trial<overwrite, 3, uint64_t, uint8_t, uint16_t>::run(500, every_cpu_path + "streaming",
                                                        every_gpu_path);
}

TEST_CASE("random layouts: bool written from wider elements") {
  trial<update, 3, bool, uint32_t, uint64_t>::run(500, every_cpu_path, every_gpu_path);
}

TEST_CASE("random layouts: two outputs and indices") {
  trial<spread, 3, uint32_t, uint16_t, uint32_t>::run(
      600, every_cpu_path + "streaming", {"rows", "transpose", "general", "shared outputs"});
}
