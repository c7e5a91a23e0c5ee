// What needs NVRTC: the GPU's variants of a formula, and modules. Only launches need a GPU.
#include <cuda_fp16.h>

#include "../support/jit.hpp"

namespace sd = st::detail;

namespace {

constexpr const char* source = R"(#include "factor.h"
  struct sample { char kind; double values[3]; };
  __constant__ float weights[2];
  namespace flow {
  __constant__ int offset;
  template <class T> __global__ void set(T* x) { *x = offset; }
  template __global__ void set<float>(float*);
  }
  extern "C" __global__ void scale(float* x, long n) {
    const long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= FACTOR * weights[i % 2];
  }
  __global__ void __launch_bounds__(128) reverse(float* x) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
  })";

st::jit::module sample_module() {
  return st::jit::module(source, {.headers = {{"factor.h", "#define FACTOR 2"}}});
}

template <class... Slots>
void compile_variants(const elementwise& f, std::initializer_list<sd::gpu_path> all) {
  for (const sd::gpu_path path : all) {
    const auto compile = [&] {
      sd::gpu_code_of(*sd::internals::of(f), sd::kind_of_body<3, Slots...>, path);
    };
    CHECK(compilations_in(compile) == 1);
    CHECK(compilations_in(compile) == 0);
  }
}

}  // namespace

TEST_CASE("each kernel of a formula compiles on its own") {
  using enum sd::gpu_path;
  using sd::access, sd::element, sd::slot;
  compile_variants<slot<0, 0, element<float, access::write>>,
                   slot<1, 1, element<__half, access::read>>, slot<2, 2, sd::scalar<double>>,
                   slot<3, 2, sd::position<3>>>(
      {"float& y, float x, double a, auto at", "y += a * std::exp(x) + max(at[0], 1L) * M_PI;"},
      {aligned, rows, transpose, general});
  compile_variants<slot<0, 0, sd::position<3>>>({"auto at", "if (at[0] < 0) printf(\"?\");"},
                                                {stencil});
}

TEST_CASE("the formulas that copy aliased inputs and tiles compile") {
  using sd::slot, sd::scalar;
  const sd::body_kind& bytes =
      sd::kind_of_body<2, slot<0, 0, sd::counter>, slot<1, 1, sd::counter>,
                       slot<2, 2, scalar<char*>>, slot<3, 2, scalar<const char*>>,
                       slot<4, 2, scalar<int>>>;
  CHECK_NOTHROW(sd::gpu_code_of(sd::copy_bytes_formula(), bytes, sd::gpu_path::general));
  const sd::body_kind& bits =
      sd::kind_of_body<2, slot<0, 0, sd::element<unsigned, sd::access::discard>>,
                       slot<1, 1, sd::element<unsigned, sd::access::read>>>;
  CHECK_NOTHROW(sd::gpu_code_of(sd::copy_bits_formula(), bits, sd::gpu_path::aligned));
}

TEST_CASE("a formula has the same names on both back ends") {
  const elementwise f(
      "int64_t& n, float x", R"(
      const double sum = max(x, 0) + min(1, x) + pow(x, 0.5) + std::sqrt(4) + log(1) + hypot(x, 3.0) + std::pow(2, 3);
      n = std::llround(sum * rank) + (isnan(missing) && HUGE_VAL > M_SQRT2 ? pack : 0);)",
      {.flags = {"-Drank=2"}, .preamble = "constexpr float missing = NAN;\n#define pack 100"});
  auto n = holding<st::device>({0L});
  f(st::serial, st::array<long, 1>({1}), 4.0f);
  compile_variants<sd::slot<0, 0, sd::element<long, sd::access::write>>,
                   sd::slot<1, 1, sd::scalar<float>>>(f, {sd::gpu_path::rows});
  f(n, 4.0f);
  CHECK(n.at(0) == 144);
}

TEST_CASE("a formula includes CUDA's headers, and those beside its own") {
  const workspace here;
  put(here / "deep/one.h", "#include \"two.h\"");
  put(here / "deep/two.h", "#include <cuda/std/cmath>\n#include <cuda/std/limits>");
  compile_variants<sd::slot<0, 0, sd::element<float, sd::access::write>>>(
      {"float& x",
       "x = cuda::std::sqrt(cuda::std::numeric_limits<uint64_t>::max() * 1.0f);",
       {.include_dirs = {here / "."}, .preamble = "#include <deep/one.h>"}},
      {sd::gpu_path::aligned});
}

TEST_CASE("a module knows its types and its mistakes") {
  const st::jit::module m = sample_module();
  CHECK(m.size_of("sample") == 32);
  CHECK(m.offset_of("sample", "kind") == 0);
  CHECK(m.offset_of("sample", "values[1]") == 16);
  CHECK(has(message_of<compile_error>([&] { m.size_of("unknown"); }), "unknown"));
  CHECK(has(message_of<compile_error>([] { st::jit::module("\n\nnot CUDA;"); }), "source(3)"));
}

TEST_CASE("module files that cannot be used") {
  const workspace here;
  const auto problem = [&](const char* name, const std::string& text) {
    put(here / name, text);
    return message_of<st::error>([&] { st::jit::module::load(here / name); });
  };
  CHECK(has(problem("a.cu", "\xEF\xBB\xBF\r\nnot CUDA;\r\n"), "a.cu(2)"));
  CHECK(has(problem("a.txt", ""), "must end in .cu, .ptx or .cubin"));
  CHECK(has(problem("a.ptx", "text"), "is not PTX"));
  CHECK(has(problem("a.cubin", "text"), "is not a cubin"));
  CHECK(has(problem("a.cubin", "\177ELF"), "is truncated"));
  CHECK_THROWS_AS(st::jit::module::load(here / "none.cu"), st::io_error);
}

TEST_CASE("without a GPU a module has no kernels" * doctest::skip(st::has_gpu())) {
  CHECK(has(message_of<st::device_error>([] { sample_module().kernel("scale"); }), "needs a GPU"));
}

TEST_CASE("constants and launches" * doctest::skip(!st::has_gpu())) {
  const st::jit::module m = sample_module();
  auto x = counting<st::device, float>(st::shape{4});
  m.set_constant("weights", holding<st::host>({1.0f, 10.0f}));
  const st::jit::kernel scale = m.kernel("scale");
  scale.launch({.grid = 2, .block = 3}, x.data(), x.size());
  CHECK(elements(x) == floats{0, 20, 4, 60});

  const st::stream s;
  m.set_constant(s, "flow::offset", 7);
  m.kernel("flow::set<float>").launch(s, {}, x.data());
  std::optional other = sample_module();
  const st::graph turn([&](st::stream& in) {
    other->kernel("reverse").launch(in, {.block = 4, .shared_bytes = 60000}, x.data());
  });
  other.reset();
  turn.launch(s);
  scale.launch({.grid = 0}, x.data(), x.size());
  CHECK(elements(x) == floats{60, 4, 20, 7});
  CHECK(m.kernel("reverse").suggested_block_size(512) == 128);

  const auto problem = [](const auto& call) { return message_of<st::error>(call); };
  CHECK(has(problem([&] { scale.launch({}, x.data()); }), "2 parameters, but got 1"));
  CHECK(has(problem([&] { scale.launch({}, x.data(), 4); }), "8 bytes, but its argument has 4"));
  CHECK(has(problem([&] { scale.launch({.block = 2048}, x.data(), 4L); }), "1 to 1024 threads"));
  CHECK(has(problem([&] { scale.launch({.shared_bytes = 1_GiB}, x.data(), 4L); }), "shared_bytes"));
  CHECK(has(problem([&] { m.kernel("scales"); }), "reverse"));
  CHECK(has(problem([&] { m.set_constant("weights", 1.0f); }), "8 bytes, but the value has 4"));
  CHECK(has(problem([&] { m.set_constant("none", 1); }), "there is no object"));
  CHECK(elements(x) == floats{60, 4, 20, 7});
}

TEST_CASE("modules from .cu, .ptx and .cubin files" * doctest::skip(!st::has_gpu())) {
  const workspace here;
  const std::string text = "__global__ void bump(int* x) { ++*x; }";
  const auto compiled = [&](const std::vector<std::string>& flags) {
    return sd::compile_cached(*sd::find_nvrtc("test"), {"test", "a", {}, text, {.flags = flags}})
        ->code;
  };
  put(here / "beside.h", text);
  put(here / "a.cu", "#include \"beside.h\"");
  put(here / "a.ptx", compiled({"-arch=compute_80"}).c_str());
  put(here / "a.cubin", compiled({}));
  auto x = counting<st::device>(st::shape{1});
  for (const char* name : {"a.cu", "a.ptx", "a.cubin"})
    st::jit::module::load(here / name).kernel("bump").launch({}, x.data());
  CHECK(x.at(0) == 3);
  std::string damaged = compiled({"-arch=compute_80"}).c_str();
  damaged.replace(damaged.find("ret;"), 3, "nonsense");
  for (const std::string& bad : {damaged, std::string(".version 8.0\nnonsense")}) {
    put(here / "a.ptx", bad);
    const std::string problem =
        message_of<compile_error>([&] { st::jit::module::load(here / "a.ptx"); });
    CHECK_MESSAGE(has(problem, "refuses"), problem);
  }
}

TEST_CASE_TEMPLATE("half precision", Space, st::host, st::device) {
  auto x = holding<Space>({__half(1.5f)});
  elementwise("__half& x", "x = float(x) * 2;")(x);
  CHECK(float(x.at(0)) == 3);
}

TEST_CASE("files without kernels copy device views with gaps") {
  const st::shape size{5, 6, 7};
  const auto values = counting(size);
  const auto there = st::to<st::device>(values);
  const auto check = [&](const auto& cut) {
    st::array<int, 3> wanted(size);
    st::copy(cut(wanted), cut(values));
    st::array<int, 3, st::device> uploaded(size), copied(size);
    st::copy(cut(uploaded), cut(values));
    st::copy(cut(copied), cut(there));
    CHECK(elements(uploaded) == elements(wanted));
    CHECK(elements(copied) == elements(wanted));
    CHECK(elements(cut(there)) == elements(cut(values)));
    CHECK(elements(st::to<st::device>(cut(there).transposed())) ==
          elements(cut(values).transposed()));
  };
  check([](auto& a) { return a.slice(st::range(1, 4), st::range(2, 5), st::range(1, 6)); });
  check([](auto& a) { return a.slice(st::range(0, 5, 2), st::all, st::range(0, 7, 3)); });
  check([](auto& a) { return a.slice(st::all, st::range(1, 3)).transposed(); });
  check([](auto& a) { return a.slice(st::all, 2, 3); });
  CHECK(elements(there.flipped(2)) == elements(values.flipped(2)));
  CHECK(elements(st::to<st::device>(there.flipped(1))) == elements(values.flipped(1)));
  if (st::has_gpu())
    CHECK(has(message_of<st::device_error>([&] { (void)st::to<st::device>(there.flipped(2)); }),
              "nvcc"));
}
