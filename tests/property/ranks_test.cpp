// Random layouts against plain loops, for ranks from 0 to 8.
#include "trial.hpp"

using namespace property;

template <int N>
using of_rank = trial<update, N, std::uint32_t, std::uint32_t, std::uint32_t>;

TEST_CASE("random layouts: ranks 0 and 1") {
  of_rank<0>::run(20, {"strided"}, {"general"});
  of_rank<1>::run(300, {"strided", "dense", "gathered", "alias copy"},
                  {"flat", "aligned", "rows", "general", "split", "alias copy"});
}

TEST_CASE("random layouts: rank 2") { of_rank<2>::run(600, every_cpu_path, every_gpu_path); }

TEST_CASE("random layouts: rank 8, with 1 to 8 axes longer than 1") {
  of_rank<8>::run(600, every_cpu_path, every_gpu_path);
}
