// The nvector interface against plain loops. Under nvcc it is built with USE_CUDA.
#include <atomic>
#include <cstdio>
#include <deque>
#include <filesystem>

#include "../support/matrix.hpp"
#include "nvector.h"

using nvector::collect, nvector::Slice, nvector::Split, nvector::Vector, nvector::View;
using std::size_t;

namespace {

Vector<int, 2> counted(int rows, int columns) {
  Vector<int, 2> v(0, rows, columns);
  std::iota(v.data().begin(), v.data().end(), 0);
  return v;
}

template <class V>
ints listed(const V& v) {
  return {v.begin(), v.end()};
}

}  // namespace

TEST_CASE("nvector: slices, queries and elements") {
  CHECK(Slice() == Slice{0, 0, 1});
  ints data{0, 1, 2, 3, 4, 5};
  View<int, 2> v(data.begin(), 2, 3);
  static_assert(decltype(v)::dimensions == 2 && std::is_same_v<decltype(v)::type, int>);
  CHECK((v(1, 2) == 5 && v.at(1, 0) == 3 && v[4] == 4 && v.total_size() == 6));
  CHECK((v.size<0>() == 2 && v.size(1) == 3 && v.data() == data.begin()));
  CHECK((v.slice<0>() == Slice{0, 2, 3} && v.slice(1) == v.slices()[1]));
  CHECK(message_of<std::out_of_range>([&] { v.at(2, 0); }) ==
        "at: index (2, 0) is outside shape (2, 3)");
  CHECK_THROWS_AS(v.at(0, -1), std::out_of_range);
  CHECK_THROWS_AS(v.swap_dims(0, 2), std::out_of_range);
  v.swap_dims(0, 1);
  CHECK(listed(v) == ints{0, 3, 1, 4, 2, 5});
  CHECK(listed(View<int, 1>(data.data(), Slice{-5, 6, -1})) == ints{5, 4, 3, 2, 1, 0});
  CHECK(listed(View<const int, 1, const int*>(data.data(), std::array{Slice{1, 2, 2}})) ==
        ints{2, 4});
  CHECK_THROWS_AS((View<int, 2>(data.begin(), -1, 3)), st::shape_error);

  auto i = v.begin();
  static_assert(std::random_access_iterator<decltype(i)>);
  std::advance(i, 3);
  CHECK((i.pos() == std::array<size_t, 2>{1, 1} && i.get_index() == 3 && !i.ended()));
  CHECK((++ ++ ++i).ended());
  std::sort(v.begin(), v.end());
  CHECK(data == ints{0, 2, 4, 1, 3, 5});
  View<int, 1>(data.begin(), Slice{0, 3, 2}).reset(9);
  CHECK(data == ints{9, 2, 9, 1, 9, 5});
}

TEST_CASE("nvector: a Vector owns, copies, moves and resizes its storage") {
  Vector<int, 2> a = counted(2, 3);
  Vector<int, 2> b = a;
  b(0, 0) = 7;
  CHECK(a(0, 0) == 0);
  const Vector<int, 2> c = std::move(b);
  CHECK((c(0, 0) == 7 && b.total_size() == 0));  // NOLINT(bugprone-use-after-move)
  b = c;
  static_cast<View<int, 2>&>(b)(1, 2) = 8;
  CHECK((b.data() == ints{7, 1, 2, 3, 4, 8} && c(1, 2) == 5));
  a.resize(-1, 4, 2);
  CHECK(listed(a) == ints{0, 1, 2, 3, 4, 5, -1, -1});
  CHECK(Vector<int, 2>(ints{1, 2, 3, 4}, 2, 2)(1, 0) == 3);
  CHECK(message_of<std::runtime_error>([] { Vector<int, 2>(ints(5), 2, 2); }) ==
        "nvector::Vector: a storage of 5 elements does not fit shape (2, 2)");
  CHECK(listed(Vector<int, 3>()).empty());
  CHECK(Vector<double, 1>(2, 3).data() == doubles{2, 2, 2});
}

TEST_CASE("nvector: a Vector has storage for every offset of its slices") {
  Vector<int, 1> v(1, Slice(2, 4, 3));
  CHECK((v.data().size() == 16 && &v(3) == &v.data()[15]));
  CHECK(Vector<int, 1>(1, Slice{-3, 4, -1}).data().size() == 4);
  CHECK(has(message_of<st::shape_error>([] { Vector<int, 1>(1, Slice{0, 4, -1}); }), "offset -3"));
  CHECK_THROWS_AS((Vector<int, 1>(1, Slice{1L << 40, 2, 1L << 40})), st::shape_error);
}

TEST_CASE("nvector: strides do not overflow") {
  const View<char, 3, char*> v(nullptr, 2, 36000, 72000);
  CHECK((v.slice(0).stride == 2592000000L && v.total_size() == 5184000000UL));
}

TEST_CASE("nvector: serial loops go in C order, and stop") {
  auto a = counted(2, 3);
  const auto b = counted(2, 3);
  ints seen;
  CHECK(!nvector::foreach_view(collect(a, b), [&](size_t i, size_t j, int& x, const int& y) {
    CHECK((&x == &a(i, j) && &y == &b(i, j)));
    seen.push_back(y);
    return y < 4;
  }));
  CHECK(seen == ints{0, 1, 2, 3, 4});
  CHECK(a.foreach_element([n = 0](size_t, size_t, auto&& x) mutable {
    x = n += 2;
    return true;
  }));
  CHECK(a.data() == ints{2, 4, 6, 8, 10, 12});
}

TEST_CASE("nvector: every loop refuses unequal shapes") {
  auto a = counted(2, 3);
  auto b = counted(3, 2);
  const auto nothing = [](auto&&...) { return true; };
  CHECK(message_of<std::runtime_error>([&] { nvector::foreach_view(collect(a, b), nothing); }) ==
        "foreach_view: view 2 has shape (3, 2), but view 1 has (2, 3)");
  CHECK_THROWS(nvector::foreach_view_parallel(collect(a, counted(1, 3)), nothing));
  CHECK_THROWS(nvector::foreach_aligned_parallel(collect(a, b), nothing));
  CHECK_THROWS(nvector::foreach_split<Split<false, true>>(collect(a, b), nothing));
}

TEST_CASE("nvector: parallel loops follow begin and stride") {
  auto all = counted(4, 4);
  View<int, 2> inner(all.data().begin(), Slice{1, 2, 4}, Slice{1, 2, 1});
  nvector::foreach_aligned_parallel(collect(inner), [](size_t i, int& x) { x = -1 - int(i); });
  CHECK(all.data() == ints{0, 1, 2, 3, 4, -1, -2, 7, 8, -3, -4, 11, 12, 13, 14, 15});

  auto from = counted(300, 200);
  from.swap_dims(0, 1);
  Vector<long, 2> to(0, 200, 300);
  int one = 1;
  View<int, 2, int*> repeated(&one, Slice{0, 200, 0}, Slice{0, 300, 0});
  nvector::foreach_view_parallel(collect(to, from, repeated, to),
                                 [](size_t i, size_t j, long& y, int& x, int& r, long& same) {
                                   y = x - long(j * 200 + i);
                                   same += r;
                                 });
  CHECK(to.data() == std::vector<long>(60000, 1));
  std::atomic<size_t> calls = 0;
  to.foreach_parallel([&](size_t, size_t, long) { ++calls; });
  CHECK(calls == 60000);
}

TEST_CASE("nvector: any element type and any storage") {
  Vector<std::string, 1, std::deque<std::string>> words("a", 700);
  Vector<bool, 1> odd(false, 700);
  nvector::foreach_view_parallel(collect(words, odd), [](size_t i, std::string& s, auto&& bit) {
    s += std::to_string(i);
    bit = i % 2 == 1;
  });
  CHECK((words(699) == "a699" && std::count(odd.begin(), odd.end(), true) == 350));
}

TEST_CASE("nvector: splits") {
  auto a = counted(2, 3);
  const auto rows = a.split<false, true>();
  const auto columns = a.split<Split<true, false>>();
  CHECK((listed(rows(1)) == ints{3, 4, 5} && listed(columns.at(2)) == ints{2, 5}));
  CHECK((a.split<true, true>()()(1, 1) == 4 && a.split<false, false>()(1, 2)() == 5));
  CHECK_THROWS_AS(rows.at(2), std::out_of_range);

  Vector<int, 2> sums(0, 2, 1);
  nvector::foreach_split_parallel<Split<false, true>>(
      collect(a, sums), [](size_t i, const View<int, 1>& row, View<int, 1>& sum) {
        sum(0) = std::accumulate(row.begin(), row.end(), int(100 * i));
      });
  CHECK(sums.data() == ints{3, 112});
  size_t last = 9;
  CHECK(!nvector::foreach_split<Split<true, false>>(
      collect(a), [&](size_t j, View<int, 1>& column) { return last = j, column(1) < 4; }));
  CHECK(last == 1);
}

TEST_CASE("nvector: views and vectors convert to Strata's") {
  auto a = counted(2, 3);
  const st::view<int, 2> whole = a;
  st::foreach(whole.slice(0), increment{});
  CHECK(a.data() == ints{1, 2, 3, 3, 4, 5});
  const View<int, 1> back(a.data().begin(), Slice{-2, 3, -2});
  const st::view<const int, 1> reversed = back;
  CHECK((elements(reversed) == ints{4, 3, 1} && st::sum(std::as_const(a).view()) == 18));

  Vector<int, 2, cudatools::vector<int, true>> card(3, 2, 2);
  Vector<int, 2, cudatools::vector<int>> both(4, 2, 2);
  const st::view<int, 2, st::device> there = card;
  const st::view<const int, 2> here = both;
  CHECK((st::sum(there) == 12 && st::sum(here) == 16 && st::sum(both.view()) == 16));

  using owner = Vector<int, 2>;
  static_assert(std::is_convertible_v<const owner&, st::view<const int, 2>>);
  static_assert(!std::is_convertible_v<const owner&, st::view<int, 2>>);
  static_assert(!std::is_convertible_v<owner, st::view<const int, 2>>);
  static_assert(!std::is_convertible_v<owner&, st::view<int, 2, st::device>>);
  const View<const int, 1> fixed(std::as_const(a).data().begin(), 2);
  static_assert(std::is_same_v<decltype(fixed(0)), const int&>);
  CHECK(fixed(1) == 2);
}

TEST_CASE_TEMPLATE("cudatools: a vector moves, resizes and copies", V, cudatools::vector<int>,
                   cudatools::vector<int, true>) {
  const auto contents = [](const V& v) {
    ints got(v.size());
    v.get(got.data());
    return got;
  };
  V first(3);
  CHECK(contents(first) == ints{0, 0, 0});
  first.set(ints{1, 2, 3}.data());
  V second = std::move(first);
  CHECK((first.size() == 0 && contents(second) == ints{1, 2, 3}));  // NOLINT: it was moved from
  first = std::move(second);
  CHECK((static_cast<int*>(first.pointer()) == first.begin() && first.end() == first.begin() + 3));
  CHECK_THROWS_AS(first.resize(~size_t{0}), cudatools::exception);
  CHECK(contents(first) == ints{1, 2, 3});
  first.resize(2, 7);
  CHECK(contents(first) == ints{7, 7});

  const auto path = std::filesystem::temp_directory_path() / ("strata-" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(ints{4, 5, 6}.data()), 12);
  std::ifstream in(path, std::ios::binary);
  std::filesystem::remove(path);
  first.read(in);
  CHECK(message_of<cudatools::exception>([&] { first.read(in); }) ==
        "cudatools::vector::read: the file ends after 4 of 8 bytes");
  CHECK(contents(first) == ints{4, 5});
  first.reset();
  CHECK(contents(first).empty());

  Vector<int, 2, V> grid(1, 2, 2);
  grid.reset(5);
  CHECK(contents(grid.data()) == ints{5, 5, 5, 5});
}

TEST_CASE("nvector: a tuple's copy of a Vector is read, and references and Views are written") {
  auto in = counted(2, 3);
  Vector<int, 2> out(0, 2, 3);
  const View<int, 2> alias = out;
  const auto add = [](size_t, size_t, int& y, auto& x) { y += x; };
  nvector::foreach_view(std::make_tuple(alias, in), add);
  nvector::foreach_view_parallel(std::make_tuple(std::ref(out), in), add);
  nvector::foreach_view(std::tie(out, in), add);
  CHECK(out.data() == ints{0, 3, 6, 9, 12, 15});

  using rows = Split<false, true>;
  int total = 0;
  nvector::foreach_split<rows>(std::make_tuple(in), [&](size_t, auto& row) { total += row(1); });
  bool writes = false;
  const auto use = [&](size_t, const View<int, 1>& row) { (writes ? row(1) : total) += row(2); };
  nvector::foreach_split<rows>(std::make_tuple(in), use);
  CHECK(total == 1 + 4 + 2 + 5);
  writes = true;
  CHECK(has(message_of<st::error>([&] { nvector::foreach_split<rows>(std::make_tuple(in), use); }),
            "with nvector::collect"));
}

TEST_CASE("nvector: a Vector follows its storage when that is replaced through data()") {
  auto v = counted(2, 3);
  const ints old = std::exchange(v.data(), ints(6, 1));
  v(0, 1) = v[2] = v.at(1, 0) = v.split<false, true>()(1)(1) = 5;
  nvector::foreach_aligned_parallel(collect(v), [](size_t i, int& x) { x -= int(i); });
  CHECK(v.data() == ints{1, 4, 3, 2, 1, -4});
  CHECK((listed(v) == v.data() && v.view().data() == v.data().data()));
  v.reset(7);
  CHECK(old == ints{0, 1, 2, 3, 4, 5});
  v.data().resize(5);
  CHECK(has(message_of<st::shape_error>([&] { v.reset(0); }), "cut to 5 elements"));
}

TEST_CASE("a Vector that a lambda has copied can only be read") {
  nvector::Vector<int, 1> original(3, 4);
  original(1) = 5;
  const auto copy = original;  // as in a lambda's [=]
  static_assert(!std::is_assignable_v<decltype(copy(0)), int>);
  static_assert(!std::is_assignable_v<decltype(copy[0]), int>);
  static_assert(!std::is_assignable_v<decltype(copy.at(0)), int>);
  original(0) = 9;
  CHECK(copy(0) + copy[1] + copy.at(1) == 13);
}
