// Random layouts against plain loops, for structs.
#include "trial.hpp"

using namespace property;

TEST_CASE("random layouts: 3-, 12- and 24-byte structs") {
  using three = record<std::uint8_t, 3>;
  using twelve = record<std::uint32_t, 3>;
  using twenty_four = record<std::uint64_t, 3>;
  const paths on_gpu = {"transpose", "general", "channel patches", "shared outputs", "split"};
  trial<update, 3, three, three, twelve>::run(400, {"strided", "dense", "alias copy"},
                                              on_gpu + "alias copy");
  trial<overwrite, 3, twenty_four, twelve, twenty_four>::run(400, {"strided", "dense"}, on_gpu);
}

TEST_CASE("random layouts: structs aligned to less than their size") {
  using pair = record<std::uint32_t, 2>;
  using pixel = record<std::uint8_t, 4>;
  trial<overwrite, 3, pair, pixel, pair>::run(500, every_cpu_path + "streaming", every_gpu_path);
}
