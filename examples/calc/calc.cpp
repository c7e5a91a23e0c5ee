// Computes a formula from the command line on .npy files. A C++ compiler alone builds it, and with
// -DSTRATA_CUDA it runs on the GPU.
#include <iostream>
#include <strata/jit.hpp>
#include <strata/npy.hpp>

namespace st = strata;

constexpr int most_inputs = 4, most_axes = 4;

struct input {
  std::string name, path;
  std::vector<st::index_t> shape;
};

/// Calls `f` with `n`, which is from 0 to Most, as a constant.
template <int Most, class F>
void with_constant(std::size_t n, const F& f) {
  if (n == Most) return f(std::integral_constant<int, Most>());
  if constexpr (Most > 0) with_constant<Most - 1>(n, f);
}

/// With leading axes of extent 1, so that one rank serves all files.
st::shape<most_axes> padded(const std::vector<st::index_t>& extents) {
  st::shape<most_axes> shape{1, 1, 1, 1};
  std::ranges::copy(extents, shape.values + most_axes - extents.size());
  return shape;
}

template <class T>
void calculate(const char* output, const std::string& formula, const std::vector<input>& inputs) {
  std::string parameters = "auto& calc_result";
  std::vector<st::array<T, 1, st::device>> arrays;
  std::vector<st::view<const T, most_axes, st::device>> views;
  st::shape<most_axes> shape = padded({});
  std::size_t rank = 0;
  for (const input& in : inputs) {
    parameters += ", auto " + in.name;
    const auto own = padded(in.shape);
    with_constant<most_axes>(in.shape.size(), [&](auto n) {
      const auto file = st::npy::load<T, n()>(in.path, {.convert = true});
      arrays.push_back(st::to<st::device>(file.reshaped(st::shape{file.size()})));
    });
    views.push_back(arrays.back().reshaped(own));
    for (int k = 0; k != most_axes; ++k) {
      if (shape[k] != 1 && own[k] != 1 && own[k] != shape[k]) {
        throw std::runtime_error(in.path + " does not broadcast: it has an extent of " +
                                 std::to_string(own[k]) + " where the files before it have " +
                                 std::to_string(shape[k]));
      }
      shape[k] = shape[k] == 1 ? own[k] : shape[k];
    }
    rank = std::max(rank, in.shape.size());
  }

  const st::jit::elementwise kernel(
      parameters, "calc_result = one_value(" + formula + "\n)",
      {.preamble = "auto one_value(auto x) { return x; }  // so a decimal comma is an error"});
  st::array<T, most_axes, st::device> result(shape, st::uninitialized);
  with_constant<most_inputs>(views.size(), [&](auto count) {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      kernel(st::discard(result), views[I]...);
    }(std::make_integer_sequence<int, count()>());
  });

  with_constant<most_axes>(rank, [&](auto n) {
    st::shape<n()> last;
    std::copy(shape.end() - n(), shape.end(), last.values);
    st::npy::save(output, result.reshaped(last));
  });
}

int main(int argc, char** argv) try {
  if (argc < 4 || argc > 3 + most_inputs) {
    std::cerr
        << "Usage: calc OUT.npy FORMULA NAME=FILE.npy...\n"
           "FORMULA is C++, such as \"a * exp(-b)\". Up to 4 files of up to 4 axes broadcast as "
           "in NumPy.\nThe result is float32 if they all are, and otherwise float64.\n";
    return 2;
  }
  std::vector<input> inputs;
  bool all_single = true;
  for (const std::string& word : std::vector<std::string>(argv + 3, argv + argc)) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == word.npos) throw std::runtime_error(word + " is not NAME=FILE");
    const std::string path = word.substr(equals + 1);
    const auto file = st::npy::info(path);
    if (file.shape.size() > most_axes) throw std::runtime_error(path + " has more than 4 axes");
    all_single = all_single && file.dtype == "float32";
    inputs.push_back({word.substr(0, equals), path, file.shape});
  }
  (all_single ? calculate<float> : calculate<double>)(argv[1], argv[2], inputs);
  return 0;
} catch (const std::exception& e) {
  std::cerr << "calc: " << e.what() << '\n';
  return 1;
}
