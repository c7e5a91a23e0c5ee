// Views to and from std::mdspan where the standard library has it, and otherwise cuda::std's.
#include <strata/mdspan.hpp>

#include "../support/matrix.hpp"

#if defined(__cpp_lib_mdspan) && !defined(__CUDACC__)
namespace md = std;
#else
namespace md = cuda::std;
#endif

TEST_CASE("a strided view and its mdspan share their elements") {
  auto a = counting(st::shape{4, 6});
  const auto strided = a.slice(st::range(1, 3), st::newaxis, st::range(0, 6, 2)).transposed();
  const auto m = st::to_mdspan(strided);
  static_assert(std::is_same_v<decltype(m)::layout_type, md::layout_stride>);
  CHECK((m.extent(0) == 3 && m.extent(1) == 1 && m.extent(2) == 2));
  CHECK(&m[md::array<int, 3>{2, 0, 1}] == &a(2, 4));
  const auto back = st::from_mdspan(m);
  CHECK((back.data() == strided.data() && elements(back) == elements(strided)));
  static_assert(std::is_const_v<decltype(st::to_mdspan(std::as_const(a)))::element_type>);
}

TEST_CASE("mdspans of every layout, static extents, no axes and no elements") {
  ints data{0, 1, 2, 3, 4, 5};
  using left = md::mdspan<int, md::extents<int, 2, 3>, md::layout_left>;
  using right = md::mdspan<const int, md::dextents<std::size_t, 2>>;
  const auto v = st::from_mdspan(left(data.data()));
  CHECK(elements(v) == ints{0, 2, 4, 1, 3, 5});
  CHECK(st::to_mdspan<left>(v).data_handle() == data.data());
  CHECK(elements(st::from_mdspan(st::to_mdspan<right>(v.transposed()))) == data);
  CHECK(st::from_mdspan(st::to_mdspan(v.slice(1, 2)))() == 5);
  CHECK(st::from_mdspan(st::to_mdspan(v.slice(st::range(0, 0, -1)))).shape() == st::shape{0, 3});

  const auto refusal = [](auto call) { return message_of<st::shape_error>(call); };
  CHECK(refusal([&] { st::to_mdspan<right>(v); }) ==
        "to_mdspan: the strides are (1, 2), but the mdspan's layout needs (3, 1)");
  CHECK(has(refusal([&] { st::to_mdspan<left>(v.transposed()); }), "axis 0 has extent 2"));
  CHECK(has(refusal([&] { st::to_mdspan(v.flipped(0)); }), "must be positive"));
  CHECK(has(refusal([&] { st::to_mdspan(v.broadcast_to(st::shape{2, 2, 3})); }), "positive"));
  const auto odd = counting(st::shape{3, 3});
  const st::range ends(0, 3, 2);
  CHECK(has(refusal([&] { st::to_mdspan(odd.slice(st::all, ends)); }), "times its extent"));
  CHECK(elements(st::from_mdspan(st::to_mdspan(odd.slice(st::range(0, 1), ends)))) == ints{0, 2});
  const st::view<int, 1> long_one(data.data(), {1L << 31});
  CHECK(has(refusal([&] { st::to_mdspan<md::mdspan<int, md::dextents<int, 1>>>(long_one); }),
            "index type"));
}

TEST_CASE("an mdspan of device memory works in a function, and keeps its space") {
  auto a = counting<st::device>(st::shape{2, 3});
  const auto m = st::to_mdspan(a.transposed());
  st::foreach(st::gpu, st::box(st::shape{3}),
              STRATA_FN((st::coords<1> i) { m[md::array<long, 2>{i[0], 1}] = -1; }));
  CHECK(elements(st::from_mdspan<st::device>(m)) == ints{0, -1, 1, -1, 2, -1});
  if (st::has_gpu()) {
    CHECK(message_of<st::device_error>([&] { st::from_mdspan<st::host>(m); }) ==
          "from_mdspan: the elements are in device memory, but st::host was asked for");
  }
}
