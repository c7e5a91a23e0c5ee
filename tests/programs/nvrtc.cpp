// Compiles the kernels with NVRTC, which has no standard library. The argument is the include
// directory.
#include <nvrtc.h>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const char* source = R"(
    #include <strata/core/complex.hpp>
    #include <strata/gpu/kernels.hpp>
    using namespace strata::detail;
    struct add { __device__ void operator()(float& y, short x, strata::coords<2> i) const { y += x * i[0]; } };
    using job = body<add, slot<0, 0, element<float, access::write>>, slot<1, 1, element<short, access::read>>,
                     slot<2, 2, position<2>>>;
    struct visit { __device__ void operator()(strata::coords<2>) const {} };
    using visits = body<visit, slot<0, 0, position<2>>>;
    struct sum { __device__ float operator()(float a, float b) const { return a + b; } };
    using folding = fold<reducer<float, float, sum, pass_on>, partial_body<float>, 2, 256, 4, pack_kind::masked, true>;)";
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source, "kernels.cu", 0, nullptr, nullptr);
  nvrtcAddNameExpression(program, "rows_kernel<2, 4, 1, pack_kind::masked, job>");
  nvrtcAddNameExpression(program, "tiles_kernel<2, 4, job>");
  nvrtcAddNameExpression(program, "bricks_kernel<2, 8, visits>");
  nvrtcAddNameExpression(program, "calls_kernel<2, true, job>");
  nvrtcAddNameExpression(program, "fold_kernel<folding>");
  const std::string include = std::string("-I") + argv[1];
  const char* options[] = {"-std=c++20", "-arch=sm_90", "-default-device", include.c_str()};
  const nvrtcResult result = nvrtcCompileProgram(program, 4, options);
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  nvrtcGetProgramLog(program, log.data());
  std::cout << log.c_str();
  nvrtcGetCUBINSize(program, &size);
  nvrtcDestroyProgram(&program);
  return result == NVRTC_SUCCESS && size > 0 ? 0 : 1;
}
