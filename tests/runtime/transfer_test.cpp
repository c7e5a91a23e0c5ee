// Copies between host and device memory. They call the pipeline itself, with small pieces, because
// `st::copy` skips it where there is no GPU.
#include "../property/layouts.hpp"
#include "../support/matrix.hpp"

namespace transfers {

namespace sd = st::detail;

/// The loop that copies one view to another.
struct copy_loop {
  template <class To, class From>
  copy_loop(const st::view<int, 3, To>& to, const st::view<int, 3, From>& from)
      : l{3, {to.extent(2), to.extent(1), to.extent(0)}, tracks, 2} {
    sd::describe<3>(tracks[0], to, sd::access::discard);
    sd::describe<3>(tracks[1], from, sd::access::read);
  }

  sd::track tracks[2] = {};
  sd::loop l;
};

/// Without `has_kernel`, it copies as a file does that nvcc has not compiled.
template <class To, class From>
void across_bus(const st::view<int, 3, To>& to, const st::view<int, 3, From>& from,
                bool has_kernel) {
  constexpr bool up = std::is_same_v<To, st::device>;
  const sd::loop_copier here = sd::copy_on_cpu<sd::bits_t<int>, 3>;
  const sd::loop_copier there = has_kernel ? sd::copy_on_gpu<sd::bits_t<int>, 3> : nullptr;
  copy_loop copy(to, from);
  sd::transfer("copy", copy.l, up ? there : here, up ? here : there)
      .run(up ? 0 : 1, sd::is_one_of<st::pinned, To, From>, {64, 1024});
  st::sync();
}

}  // namespace transfers

TEST_CASE_TEMPLATE("transfers of any layout arrive, with and without kernels", Space, st::host,
                   st::pinned) {
  for (int seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    property::dice d(seed);
    const auto shape = property::random_shape(d, 3);
    if (shape[0] * shape[1] * shape[2] == 0) continue;
    const bool has_kernel = seed % 5 != 0;
    const auto here = property::random_layout(d, shape, seed % 3 * 15, false);
    const auto there = property::random_layout(d, shape, seed % 2 * 30, false);
    auto source = counting<Space>(st::shape{here.parent_size});
    st::array<int, 1, st::device> card({there.parent_size}, -1);
    st::array<int, 1, Space> back({here.parent_size}, -1);
    const auto on_card = property::view_in<int, 3, st::device>(card.data(), there);
    transfers::across_bus(on_card, property::view_in<int, 3, Space>(source.data(), here),
                          has_kernel);
    transfers::across_bus(property::view_in<int, 3, Space>(back.data(), here), on_card, has_kernel);
    ints wanted_there(there.parent_size, -1);
    ints wanted_back(here.parent_size, -1);
    property::for_each_index(shape, [&](const auto& i) {
      wanted_there[there.at(i)] = wanted_back[here.at(i)] = int(here.at(i));
    });
    REQUIRE(elements(card) == wanted_there);
    REQUIRE(elements(back) == wanted_back);
  }
}

TEST_CASE("device memory is copied without a kernel, unless the copy reverses") {
  auto a = counting<st::device>(st::shape{2, 3, 4});
  const auto copy = [](const auto& to, const auto& from, bool overlap) {
    transfers::copy_loop both(to, from);
    both.tracks[1].aliased = overlap;
    st::detail::copy_without_kernel({"copy", both.l, overlap}, nullptr);
  };
  const auto columns = [&](int first) {
    return a.slice(st::all, st::all, st::range(first, first + 1));
  };
  copy(columns(0), columns(3), false);
  CHECK(elements(a.slice(0)) == ints{3, 1, 2, 3, 7, 5, 6, 7, 11, 9, 10, 11});
  CHECK(elements(a.slice(1, 2)) == ints{23, 21, 22, 23});

  const auto row = [&](int first) {
    return a.slice(st::range(0, 1), st::range(0, 1), st::range(first, first + 3));
  };
  copy(row(1), row(0), true);
  CHECK(elements(a.slice(0, 0)) == ints{3, 3, 1, 2});

  const auto backwards = a.slice(st::range(1, 2), st::range(0, 1), st::range(2, st::none, -1));
  CHECK_THROWS_AS(copy(row(0), backwards, false), st::device_error);
}
