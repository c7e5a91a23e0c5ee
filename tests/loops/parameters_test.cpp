// Numbers and indices that do not fit a function's integer parameters.
#include "../support/matrix.hpp"

TEST_CASE("an index must fit its parameter") {
  const index_t past_int = (index_t{1} << 31) + 1;
  int calls = 0;
  const auto count = [&](int) { return ++calls < 10; };
  CHECK(message_of<st::index_error>(
            [&] { st::foreach(st::serial, st::box(st::shape{past_int}), count); }) ==
        "foreach: operand 1 reaches the index 2147483648, which does not fit its parameter of type "
        "int32");
  CHECK_THROWS_AS(
      st::foreach(st::serial, st::box(st::coords{-past_int}, st::coords{3 - past_int}), count),
      st::index_error);
  CHECK(calls == 0);
  st::foreach(st::serial, st::box(st::coords{past_int - 3}, st::coords{past_int - 1}), count);
  CHECK(calls == 2);

  const st::array<int, 1> a({257});
  const auto byte_index = [](const auto&, const unsigned char& i) { return int{i}; };
  CHECK_THROWS_AS(st::map(a, st::indices, byte_index), st::index_error);
  CHECK_THROWS_AS(st::reduce(st::serial, 0, st::plus, a, st::indices, byte_index), st::index_error);
  CHECK_NOTHROW(st::map(a.slice(st::range(0, 256)), st::indices, byte_index));
  CHECK_THROWS_AS(st::map(st::box(st::coords{-1}, st::coords{1}), [](std::size_t i) { return i; }),
                  st::index_error);
}

TEST_CASE_TEMPLATE("a number must fit its parameter", On, on_gpu, on_cpu) {
  st::array<int, 1, typename On::space> a({3});
  CHECK(message_of<st::error>([&] { st::foreach(On::executor, a, index_t{1} << 40, set_to{}); }) ==
        "foreach: operand 2 is 1099511627776, which does not fit its parameter of type int32");
  CHECK(elements(a) == ints{0, 0, 0});
  st::foreach(On::executor, a, index_t{7}, set_to{});
  CHECK(elements(a) == ints{7, 7, 7});
}

TEST_CASE("parameters that keep an element's value are accepted") {
  const st::array<double, 1> reals({2}, 0.5);
  const st::array<short, 1> shorts({2}, 3);
  const auto sum = [](bool is_set, float x, auto y, long n) {
    return is_set ? x + y + double(n) : 0;
  };
  CHECK(st::reduce(st::serial, 0.0, st::plus, reals, reals, reals, shorts, sum) == 8);
}
