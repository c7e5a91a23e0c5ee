// The real loops on the GPU.
#include "cases/real_loops.hpp"
#include "harness/gpu_backend.hpp"

namespace bench {

void run_gpu_real_loops(const options& given, report& out) {
  if (!st::has_gpu()) return;
  gpu_backend backend{given, out};
  st::foreach(st::discard(backend.from), st::indices, randomise<float>{0});
  run_real_loops(backend);
}

}  // namespace bench
