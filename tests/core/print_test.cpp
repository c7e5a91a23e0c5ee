// Printing, against what NumPy prints for the same arrays.
#include <cmath>
#include <cstdint>
#include <sstream>

#include "../support/matrix.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace {

template <class A>
std::string printed(const A& a) {
  std::ostringstream out;
  out << a;
  return out.str();
}

template <class T, int N>
std::string printed(st::shape<N> shape, std::initializer_list<T> values) {
  return printed(st::view<const T, N>(values.begin(), shape));
}

}  // namespace

TEST_CASE("numbers print as in NumPy") {
  CHECK(printed<int>(st::shape{2, 3}, {1, -20, 3, 4, 5, 600}) ==
        "[[  1 -20   3]\n"
        " [  4   5 600]]");
  CHECK(printed<bool>(st::shape{2}, {true, false}) == "[ True False]");
  CHECK(printed<double>(st::shape{4}, {1, 2.5, -0.125, 100}) ==
        "[  1.      2.5    -0.125 100.   ]");
  CHECK(printed<float>(st::shape{3}, {0.1f, 1e-06f, 12345.678f}) ==
        "[1.0000000e-01 1.0000000e-06 1.2345678e+04]");
  CHECK(printed<double>(st::shape{2, 1, 2}, {0.3333333333333333, 2, 3, 4}) ==
        "[[[0.33333333 2.        ]]\n"
        "\n"
        " [[3.         4.        ]]]");
  CHECK(printed<double>(st::shape{3}, {NAN, -HUGE_VAL, 1.5}) == "[ nan -inf  1.5]");
  CHECK(printed<float>(st::shape{2}, {0.1f, 0.7f}) == "[0.1 0.7]");
  CHECK(printed<double>(st::shape{2}, {10000000000.0, 1e-120}) == "[1.e+010 1.e-120]");
  CHECK(printed<std::uint8_t>(st::shape{2}, {7, 200}) == "[  7 200]");
  CHECK(printed<double>(st::shape{2}, {0, 0}) == "[0. 0.]");
  CHECK(printed<st::complex<float>>(st::shape{2}, {{1, -2.5f}, {0.25f, 10}}) ==
        "[1.   -2.5j 0.25+10.j ]");
  CHECK(printed<double>(st::shape<0>{}, {2.0}) == "2.0");
  CHECK(printed<double>(st::shape<0>{}, {0.1}) == "0.1");
  CHECK(printed<double>(st::shape<0>{}, {1e-07}) == "1e-07");
  CHECK(printed(st::array<int, 2>({0, 3})) == "[]");
  CHECK(printed(st::shape{3}) + printed(st::coords{1, -2}) == "(3,)(1, -2)");
}

TEST_CASE("reals print with the fewest digits that identify them") {
  // Below a power of two the values lie closer, so its shortest decimal need not be the nearest.
  CHECK(printed<double>(st::shape<0>{}, {0x1p-44}) == "5.684341886080802e-14");
  CHECK(printed<float>(st::shape{1}, {0x1p87f}) == "[1.5474251e+26]");
  CHECK(printed<double>(st::shape<0>{}, {5e-324}) == "5e-324");
  CHECK(printed<float>(st::shape<0>{}, {-0.3f}) == "-0.3");
  CHECK(printed<long double>(st::shape<0>{}, {0.1L}) == "0.1");
  CHECK(printed<double>(st::shape{2}, {0.999999999, 0.123456789}) == "[1.         0.12345679]");
}

#ifdef __CUDACC__
TEST_CASE("reals of 16 bits print with no more digits than they have") {
  CHECK(printed<__half>(st::shape{2}, {__half(0.1f), __half(3.14159f)}) == "[0.1  3.14]");
}
#endif

TEST_CASE_TEMPLATE("long arrays wrap and large ones are summarised", Space, EVERY_SPACE) {
  CHECK(printed(counting<Space>(st::shape{30})) ==
        "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
        " 24 25 26 27 28 29]");
  CHECK(printed(counting<Space>(st::shape{40, 50})) ==
        "[[   0    1    2 ...   47   48   49]\n"
        " [  50   51   52 ...   97   98   99]\n"
        " [ 100  101  102 ...  147  148  149]\n"
        " ...\n"
        " [1850 1851 1852 ... 1897 1898 1899]\n"
        " [1900 1901 1902 ... 1947 1948 1949]\n"
        " [1950 1951 1952 ... 1997 1998 1999]]");
}
