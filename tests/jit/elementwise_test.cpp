// jit::elementwise: its operands, executors, options and errors.
#include <thread>

#include "../support/child.hpp"
#include "../support/jit.hpp"

namespace {

const elementwise axpy("int& y, int x, int a", "y += a * x;");

struct particle {
  float position, speed;
  short kind;
};

}  // namespace

TEST_CASE_TEMPLATE("a formula slices, broadcasts and overlaps as foreach does", On,
                   EVERY_EXECUTOR) {
  using space = typename On::space;
  auto y = counting<space>(st::shape{2, 3});
  const auto x = counting<space>(st::shape{3, 2});
  axpy(On::executor, y, x.transposed(), 10);
  CHECK(elements(y) == ints{0, 21, 42, 13, 34, 55});
  axpy(On::executor, y, y.flipped(1), 1);
  CHECK(elements(y) == ints{42, 42, 42, 68, 68, 68});
  axpy(On::executor, y.slice(st::all, st::range(0, 3, 2)), x.slice(st::range(2, 3)), -1);
  CHECK(elements(y) == ints{38, 42, 37, 64, 68, 63});
  axpy(On::executor, y.slice(st::range(0, 0)), y.slice(st::range(0, 0)), 5);

  CHECK(message_of<st::shape_error>([&] { axpy(On::executor, y, x, 1); }) ==
        "jit::elementwise: operand 2 has shape (3, 2), which does not broadcast to (2, 3)");
  const st::view<int, 2, space> folded(y.data(), {2, 3}, {0, 1});
  CHECK_THROWS_AS(axpy(On::executor, folded, x.transposed(), 1), st::overlap_error);
  CHECK(elements(y) == ints{38, 42, 37, 64, 68, 63});
}

TEST_CASE_TEMPLATE("indices, boxes, discard and generic parameters", Space, st::host, st::device) {
  const elementwise place("auto& out, st::coords<2> at, st::coords<2> in_box, auto scale",
                          "out = scale * (10 * at[0] + at[1]) + std::sqrt(in_box[0] * 1.0)");
  st::array<double, 2, Space> a({1, 3});
  place(st::discard(a), st::indices, st::box(st::coords{9, 0}, st::coords{10, 3}), 0.5);
  CHECK(elements(a) == doubles{3, 3.5, 4});
}

TEST_CASE_TEMPLATE("structs, complex numbers and options", Space, st::host, st::device) {
  const workspace here;
  put(here / "far/away.h", "constexpr float away = 100;");
  const elementwise move(
      "particle& p, const st::complex<float>& z, bool on",
      "if (on) p.position += N * p.speed + (z * z).real() + far();",
      {.headers = {{"model/particle.h", "struct particle { float position, speed; short kind; };"}},
       .include_dirs = {here / "far"},
       .flags = {"-DN=2"},
       .preamble = "#include \"model/particle.h\"\n#include <away.h>\n"
                   "STRATA_HD float far() { return away; }"});
  auto ps = holding<Space>({particle{1, 2, 7}, particle{3, 4, 8}});
  move(ps, holding<Space>({st::complex<float>(0, 1)}), true);
  CHECK(ps.at(0).position == 104);
  CHECK(ps.at(1).position == 110);
  CHECK(ps.at(1).kind == 8);
}

TEST_CASE("on serial, the order is C's and false ends the loop") {
  const elementwise below("int& x, int limit", "x += 10; return x < limit;");
  auto a = counting(st::shape{2, 3});
  CHECK_FALSE(below(st::serial, a.transposed(), 13));
  CHECK(elements(a) == ints{10, 1, 2, 13, 4, 5});
  CHECK(below(st::serial, a.transposed(), 99));
  CHECK(has(message_of<compile_error>([&] { below(a, 1); }), "must return nothing"));
}

TEST_CASE_TEMPLATE("tiered operands", Space, st::host, st::device) {
  const st::cache cache = cache_of(64_KiB);
  const st::shape size{150, 200};
  const auto y = counting_in<Space>(cache, size, {16, 30});
  const auto x = counting_in<Space>(cache, size, {7, 64});
  axpy(y, x.slice(st::range(st::none, st::none, -1)), 2);
  axpy(y, counting<Space>(size), -1);
  const auto wanted = counting(size);
  CHECK(elements(y) == elements(st::eval(2 * wanted.flipped(0))));
  CHECK(within_budgets(cache));
}

TEST_CASE("streams and graphs") {
  auto y = counting<st::device>(st::shape{2, 2});
  const auto x = counting<st::device>(st::shape{2, 2});
  const st::stream s;
  axpy(s, y, x, 1);
  s.sync();
  const st::graph step([&](st::stream& in) { axpy(in, y, x, 2); });
  CHECK(elements(y) == ints{0, 2, 4, 6});
  step.launch();
  step.launch();
  CHECK(elements(y) == ints{0, 6, 12, 18});
}

TEST_CASE_TEMPLATE("threads that call at once compile once", Space, st::host, st::device) {
  const std::string body = std::is_same_v<Space, st::host> ? "x *= 3;" : "x = 3 * x;";
  const elementwise triple("int& x", body);
  auto a = counting<Space>(st::shape{4, 64});
  const auto together = [&] {
    std::vector<std::jthread> threads(4);
    for (int k = 0; k != 4; ++k) threads[k] = std::jthread([&, k] { triple(a.slice(k)); });
  };
  CHECK(compilations_in(together) == 1);
  CHECK(compilations_in([&] { elementwise("int& x", body)(a.slice(3)); }) == 0);
  CHECK(a.at(2, 0) == 3 * 128);
  CHECK(a.at(3, 0) == 9 * 192);
}

TEST_CASE_TEMPLATE("mistakes have the user's line numbers, and change nothing", Space, st::host,
                   st::device) {
  auto a = counting<Space>(st::shape{3});
  const auto problem = [&](const char* parameters, const char* body, const char* preamble = "") {
    return message_of<compile_error>(
        [&] { elementwise(parameters, body, {.preamble = preamble})(a); });
  };
  const auto is_at = [](const std::string& text, const std::string& part, const char* line) {
    return has(text, part + ":" + line + ":") || has(text, part + "(" + line + ")");
  };
  const std::string unknown = problem("int& x", "x = 1;\n\nx = nonsense;");
  CHECK((is_at(unknown, "body", "3") && has(unknown, "nonsense")));
  CHECK(is_at(problem("int& x", "", "\nnot C++;"), "preamble", "2"));
  CHECK(has(problem("int& x", "\nif (x) { x = 1;"), "body:2: a brace here"));
  CHECK(has(problem("float& x", "x = 1;"), "operand 1 gives int, which parameter 1 cannot take"));
  CHECK(has(problem("int& x, int y", ""), "there are 2 parameters, but 1 operands"));
  CHECK(has(problem("int& x,", ""), "parameter 2 is empty"));
  CHECK(has(problem("pair<int& x", ""), "the brackets do not match"));
  CHECK(
      has(message_of<compile_error>([&] { axpy(a.as_const(), a, 1); }), "parameter 1 is written"));
  CHECK(has(message_of<compile_error>([&] { axpy(a, st::discard(a), 1); }), "must be T&"));
  CHECK(has(message_of<st::shape_error>([&] { axpy(a.slice(0), a, 1); }), "has 0 axes"));
  CHECK(
      has(message_of<compile_error>([] { elementwise("int x", "", {.headers = {{"../a", ""}}}); }),
          "a header cannot be called \"../a\""));
  CHECK(elements(a) == ints{0, 1, 2});
}

TEST_CASE_TEMPLATE("a struct of another size is refused", Space, st::host, st::device) {
  auto ps = holding<Space>({particle{}});
  const elementwise other("two& p", "p.a = 1;", {.preamble = "struct two { float a, b; };"});
  CHECK(has(message_of<compile_error>([&] { other(ps); }), "operand 1 has structs of 12 bytes"));
}

TEST_CASE_TEMPLATE("a real for an integer parameter is refused", Space, st::host, st::device) {
  auto y = counting<Space>(st::shape{2});
  const auto x = holding<Space>({0.5f, no_number});
  CHECK(has(message_of<compile_error>([&] { axpy(y, x, 1); }),
            "operand 2 gives float, but parameter 2 is an integer: declare it as float and cast"));
  CHECK(has(message_of<compile_error>([&] { axpy(y, y, 0.5); }), "operand 3 gives double"));
  CHECK(has(message_of<compile_error>([&] { axpy(y, holding<Space>({1L, 2L}), 1); }),
            "might not fit parameter 2"));
  CHECK(elements(y) == ints{0, 1});
}

TEST_CASE_TEMPLATE("an index must fit its parameter", Space, st::host, st::device) {
  auto y = counting<Space>(st::shape{2});
  const auto from = [](index_t first) { return st::box(st::coords{first}, st::coords{first + 2}); };
  const auto problem = [](const auto& call) { return message_of<st::index_error>(call); };
  const int most = std::numeric_limits<int>::max();
  const elementwise index("int& y, int i", "y = i;");
  index(y, from(most - 1));
  CHECK(has(problem([&] { index(y, from(most)); }), "from 2147483647 to 2147483648, but"));
  CHECK(has(problem([&] { elementwise("int& y, unsigned i", "")(y, from(-1)); }), "only 0 to"));
  const auto many = y.slice(0).broadcast_to(st::shape{1L << 32});
  CHECK(has(problem([&] { elementwise("int y, int i", "")(many, st::indices); }), "parameter 2"));
  const elementwise hidden("int& y, small i", "", {.preamble = "using small = short;"});
  CHECK(has(message_of<compile_error>([&] { hidden(y, from(0)); }), "needs a plain name"));
  CHECK(elements(y) == ints{most - 1, most});
}

TEST_CASE("the child of a fork does not wait for a compilation in its parent") {
  const elementwise twice("int& x", "x *= 2;  // compiled during a fork");
  auto a = counting(st::shape{3});
  auto b = counting(st::shape{3});
  const index_t before = st::detail::compilations();
  std::jthread other([&] { twice(a); });
  while (st::detail::compilations() == before) std::this_thread::yield();
  CHECK(holds_in_child([&] {
    twice(b);
    return b(2) == 4;
  }));
  other.join();
  CHECK(a(2) == 4);
}
