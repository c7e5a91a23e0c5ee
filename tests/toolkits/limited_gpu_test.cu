// A GPU with no memory pools and no concurrent managed access, as fake_runtime.cpp plays it. Its
// kernels compute nothing, so these tests look at memory and at the CPU's results.
#include <doctest/doctest.h>

#include <strata/runtime/device/module_loader.hpp>
#include <strata/strata.hpp>

#include "fake_runtime.hpp"

namespace st = strata;
using device_ints = st::array<int, 1, st::device>;

struct add_one {
  STRATA_HD void operator()(int& x) const { ++x; }
};

/// Leaves the device busy.
void launch_on(const st::detail::gpu_executor& on, device_ints& a) {
  const long before = fake::current_counts().launches;
  st::foreach(on, a, add_one{});
  REQUIRE(fake::current_counts().launches == before + 1);
}

TEST_CASE("the CPU may use a managed array while kernels run") {
  device_ints on_card({1000});
  st::array<int, 1, st::managed> shared({1 << 17});
  const st::stream other;
  launch_on(st::gpu, on_card);
  st::foreach(st::cpu, shared, add_one{});
  launch_on(other, on_card);
  shared(5) += 1;
  launch_on(st::gpu, on_card);
  const st::array<int, 1, st::managed> made_meanwhile({1000});
  CHECK(made_meanwhile(999) == 0);
  CHECK(st::sum(st::cpu, shared) == shared.size() + 1);

  const auto where = st::detail::location_of("test", shared.data());
  CHECK_NOTHROW(st::detail::check_space<st::managed>("test", where));
  CHECK_NOTHROW(st::detail::check_space<st::device>("test", where));
  shared = {};
  CHECK_NOTHROW(st::trim());
}

TEST_CASE("a CPU loop waits for kernels before it uses managed memory from elsewhere") {
  int* memory = nullptr;
  REQUIRE(cudaMallocManaged(&memory, 10 * sizeof(int)) == cudaSuccess);
  const st::view<int, 1, st::managed> foreign(memory, {10});
  device_ints on_card({1000});
  launch_on(st::gpu, on_card);
  st::foreach(st::cpu, foreign, add_one{});
  launch_on(st::gpu, on_card);
  CHECK(st::sum(st::serial, foreign) == 10);
  CHECK(cudaFree(memory) == cudaSuccess);
}

TEST_CASE("arrays and temporaries work without memory pools, and their memory is reused") {
  st::trim();
  const st::array<int, 1> numbers({1 << 16}, 7);
  const auto round_trip = [&] {
    auto a = st::to<st::device>(numbers);
    CHECK(st::sum(st::to<st::host>(a)) == 7 << 16);
    st::copy(a, a.flipped(0));  // needs a temporary
    CHECK(st::memory_stats().device.used >= 4 << 16);
    st::sync();
  };
  round_trip();
  const long allocations = fake::current_counts().device_allocations;
  round_trip();
  CHECK(fake::current_counts().device_allocations == allocations);
  CHECK(st::memory_stats().device.used == 0);
  CHECK(st::memory_stats().device.reserved == fake::current_counts().device_bytes);
  st::trim();
  CHECK(fake::current_counts().device_bytes == 0);
}

TEST_CASE("without memory pools, memory that a kernel may still use is not reused") {
  const int* first = nullptr;
  {
    device_ints a({1000});
    first = a.data();
    launch_on(st::gpu, a);
  }
  CHECK(device_ints({1000}).data() != first);
}

TEST_CASE("without memory pools, kept memory makes room, and a full device throws") {
  {
    const st::array<char, 1, st::device> dropped({fake::device_capacity / 2}, st::uninitialized);
  }
  const st::array<char, 1, st::device> larger({fake::device_capacity / 4 * 3}, st::uninitialized);
  CHECK_THROWS_AS(device_ints({fake::device_capacity / 8}), st::memory_error);
}

TEST_CASE("a copy without a kernel keeps to the device's largest pitch") {
  namespace sd = st::detail;
  const st::array<int, 2> numbers({3, fake::largest_pitch}, 7);
  const auto from = st::to<st::device>(numbers);
  st::array<int, 2, st::device> to({3, 2});
  sd::track tracks[2] = {};
  sd::describe<2>(tracks[0], to.view(), sd::access::discard);
  sd::describe<2>(tracks[1], from.slice(st::all, st::range(0, 2)), sd::access::read);
  sd::loop l{2, {2, 3}, tracks, 2};
  sd::copy_rectangles({"copy", l});
  CHECK(st::sum(st::to<st::host>(to)) == 42);
}

TEST_CASE("NVRTC makes PTX for a card that it does not know") {
  const int known[] = {70, 75, 80, 86, 90};
  CHECK(st::detail::architecture_flag(86, known) == "-arch=sm_86");
  CHECK(st::detail::architecture_flag(89, known) == "-arch=compute_86");
  CHECK(st::detail::architecture_flag(120, known) == "-arch=compute_90");
  CHECK(st::detail::architecture_flag(61, known) == "-arch=sm_61");  // which NVRTC then refuses
}
