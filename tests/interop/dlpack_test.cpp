// Arrays to and from DLPack tensors.
#include <strata/dlpack.hpp>
#include <thread>

#include "../support/matrix.hpp"

namespace {

/// What another library might hand over: the second of each pair of six ints, backwards.
template <class Tensor>
struct foreign {
  foreign() {
    tensor.dl_tensor = {data, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &extent, &stride, 5 * sizeof(int)};
    tensor.manager_ctx = this;
    tensor.deleter = [](Tensor* t) { ++static_cast<foreign*>(t->manager_ctx)->deleted; };
    if constexpr (requires { tensor.version; }) tensor.version = {1, 7};
  }

  int data[6] = {0, 1, 2, 3, 4, 5};
  std::int64_t extent = 3, stride = -2;
  int deleted = 0;
  Tensor tensor{};
};

template <class T>
bool is_exported_as(int code) {
  auto* const t = st::to_dlpack(st::array<T, 0>());
  const DLDataType type = t->dl_tensor.dtype;
  const auto back = st::from_dlpack<T, 0>(t);
  return type.code == code && type.bits == 8 * sizeof(T) && type.lanes == 1;
}

}  // namespace

TEST_CASE_TEMPLATE("dlpack: an array goes out and comes back without a copy", Space, EVERY_SPACE) {
  auto a = counting<Space>(st::shape{2, 3});
  const int* const address = a.data();
  auto* const t = st::to_dlpack(std::move(a));
  CHECK(a.empty());  // NOLINT(bugprone-use-after-move)
  const DLDeviceType expected = !st::has_gpu() || std::is_same_v<Space, st::host> ? kDLCPU
                                : std::is_same_v<Space, st::pinned>               ? kDLCUDAHost
                                : std::is_same_v<Space, st::managed>              ? kDLCUDAManaged
                                                                                  : kDLCUDA;
  const DLTensor& plain = t->dl_tensor;
  CHECK((plain.device.device_type == expected && plain.device.device_id == 0));
  CHECK((plain.data == address && plain.ndim == 2 && plain.shape[1] == 3 && plain.strides[0] == 3));
  auto back = st::from_dlpack<int, 2, Space>(t);
  st::foreach(back, increment{});
  CHECK((back.data() == address && elements(back) == ints{1, 2, 3, 4, 5, 6}));

  auto* const again = st::to_dlpack<DLManagedTensor>(std::move(back));
  CHECK(again->dl_tensor.data == address);
  std::thread([&] { again->deleter(again); }).join();
}

TEST_CASE("dlpack: element types, and views that are only lent") {
  CHECK((is_exported_as<bool>(6) && is_exported_as<std::uint16_t>(kDLUInt)));
  CHECK((is_exported_as<double>(kDLFloat) && is_exported_as<st::complex<float>>(kDLComplex)));
  auto a = counting(st::shape{2, 3});
  CHECK(elements(st::from_dlpack<int, 2>(st::to_dlpack(a.transposed().flipped(0)))) ==
        ints{2, 5, 1, 4, 0, 3});
  CHECK(a(1, 2) == 5);
  CHECK(st::from_dlpack<int, 2>(st::to_dlpack(st::array<int, 2>({0, 3}))).shape() ==
        st::shape{0, 3});
}

TEST_CASE("dlpack: an import releases its tensor once") {
  foreign<DLManagedTensor> one, other;
  {
    auto a = st::from_dlpack<int, 1>(&one.tensor);
    CHECK(elements(a) == ints{5, 3, 1});
    auto b = std::move(a);
    b += 10;
    CHECK((one.data[5] == 15 && one.deleted == 0));
    b = st::from_dlpack<int, 1>(&other.tensor);
    CHECK((one.deleted == 1 && other.deleted == 0));
  }
  CHECK((one.deleted == 1 && other.deleted == 1));
  one.tensor.dl_tensor.strides = nullptr;
  one.tensor.dl_tensor.byte_offset = 0;
  CHECK(elements(st::from_dlpack<const int, 1>(one.tensor.dl_tensor)) == ints{0, 11, 2});
}

TEST_CASE("dlpack: a callback may drop an import") {
  auto a = st::from_dlpack<int, 1, st::device>(st::to_dlpack(st::array<int, 1, st::device>({4})));
  const index_t before = st::memory_stats().device.used;
  const st::stream s;
  s.then([&] { a = {}; });
  s.sync();
  CHECK(st::memory_stats().device.used < before);
}

TEST_CASE("dlpack: a tensor that does not fit is refused with the cause, and stays the caller's") {
  foreign<DLManagedTensor> f;
  DLTensor& t = f.tensor.dl_tensor;
  const auto take = [&] { (void)st::from_dlpack<int, 1>(&f.tensor); };
  CHECK(message_of<st::error>([&] { (void)st::from_dlpack<float, 1>(&f.tensor); }) ==
        "from_dlpack: the tensor's elements are int32, but float32 was asked for");
  CHECK(message_of<st::shape_error>([&] { (void)st::from_dlpack<int, 2>(&f.tensor); }) ==
        "from_dlpack: the tensor has 1 axes, but 2 were asked for");
  if (st::has_gpu()) {
    CHECK(has(
        message_of<st::device_error>([&] { (void)st::from_dlpack<int, 1, st::device>(&f.tensor); }),
        "in host memory, but st::device"));
    t.device = {kDLCUDA, 9};
    CHECK(has(
        message_of<st::device_error>([&] { (void)st::from_dlpack<int, 1, st::device>(&f.tensor); }),
        "on device 9"));
  }
  t.device = {kDLCUDA, 0};
  CHECK(has(message_of<st::device_error>(take), st::has_gpu() ? "in device memory" : "on a GPU"));
  t.device = {kDLOpenCL, 0};
  CHECK(has(message_of<st::device_error>(take), "device type is 4"));
  t.device = {kDLCPU, 0};
  t.byte_offset = 1;
  CHECK(has(message_of<st::error>(take), "not aligned to 4 bytes"));
  t.dtype.lanes = 4;
  CHECK(has(message_of<st::error>(take), "int32x4"));
  CHECK(f.deleted == 0);
}

TEST_CASE("dlpack: a tensor with no flags cannot be read-only") {
  auto a = counting(st::shape{3});
  CHECK_THROWS_AS((void)st::to_dlpack<DLManagedTensor>(a.as_const()), st::error);
  CHECK_THROWS((void)st::to_dlpack<DLManagedTensor>(std::move(a), {.read_only = true}));
  CHECK(a.size() == 3);  // NOLINT(bugprone-use-after-move)
}

#ifdef DLPACK_MAJOR_VERSION
TEST_CASE("dlpack: the read-only flag and the version") {
  auto a = counting(st::shape{3});
  DLManagedTensorVersioned* const t = st::to_dlpack(a.as_const());
  CHECK((t->flags == DLPACK_FLAG_BITMASK_READ_ONLY && t->version.major == 1));
  CHECK(has(message_of<st::error>([&] { (void)st::from_dlpack<int, 1>(t); }), "read-only"));
  CHECK(st::from_dlpack<const int, 1>(t).data() == a.data());

  foreign<DLManagedTensorVersioned> f;
  CHECK(st::from_dlpack<int, 1>(&f.tensor).at(0) == 5);
  f.tensor.version.major = 2;
  CHECK(has(message_of<st::error>([&] { (void)st::from_dlpack<int, 1>(&f.tensor); }), "DLPack 2"));
}
#else
TEST_CASE("dlpack: the read-only flag and the version, which need DLPack 1" * doctest::skip()) {}
#endif

TEST_CASE("dlpack: a stride is negative only where that reverses something") {
  auto a = counting(st::shape{1, 3});
  auto* const t = st::to_dlpack(a.flipped(0).flipped(1));
  CHECK((t->dl_tensor.strides[0] >= 0 && t->dl_tensor.strides[1] == -1));
  t->deleter(t);
}
