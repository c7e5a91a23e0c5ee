// st::dataset_writer: writes variables with their dimensions and attributes, as netCDF-4 or Zarr.
#pragma once

#include "reader.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// What can give a variable its values.
template <class X>
concept variable_values =
    array_like<X> || number<std::remove_cvref_t<X>> || is_vector<std::remove_cvref_t<X>>;

inline namespace STRATA_BUILD {

/// Calls `write(elements, extents, fill)` for the values `x`. See `variable_filler`.
template <class Executor, class X, class Write>
void with_filler(const char* call, const Executor& on, const X& x, const Write& write) {
  if constexpr (number<X>) {
    with_filler(call, on, view<const X, 0>(&x, {}), write);
  } else if constexpr (std::is_same_v<X, std::vector<bool>>) {
    array<bool, 1> unpacked({x.size()}, uninitialized);
    std::copy(x.begin(), x.end(), unpacked.data());
    with_filler(call, on, unpacked, write);
  } else if constexpr (is_vector<X>) {
    with_filler(call, on, view<const typename X::value_type, 1>(x.data(), {x.size()}), write);
  } else if constexpr (viewable<X> && std::is_same_v<typename X::space, device> && !has_kernels) {
    // Copying a box of a device array needs a kernel, so bring all of it to the host first.
    with_filler(call, cpu, strata::to<host>(x), write);
  } else {
    using T = std::remove_const_t<typename X::value_type>;
    check_storable<T>();
    // An expression is computed where it runs. Elements that are stored go straight to the host.
    using space = std::conditional_t<composite<X>, result_space<Executor, void>, host>;
    const auto extents = x.shape();
    write(request_for<T, space>(), listed(extents), [&](const selection& elements) {
      const tiered_array<T, X::rank, space> to(unchecked{}, elements);
      if constexpr (composite<X>) {
        loop_as(call, on, cast_and_assign{}, discard(to), x);
      } else {
        copy_tiered(call, host_tier_executor<typename X::space>(on), to, x);
      }
    });
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

/// Builds a data set under a hidden name, and gives it its path at `commit`. Without a commit, its
/// destructor leaves the path as it was.
///
/// Members throw io_error with the path and the cause, or shape_error. A call that is refused for
/// its arguments changes nothing. If one fails while it writes values, `commit` throws too.
class dataset_writer {
 public:
  /// Writes a Zarr 3 group if the path ends in ".zarr", and otherwise a netCDF-4 file.
  dataset_writer(const cache& budgets, const std::filesystem::path& path,
                 const dataset_writer_options& options = {})
      : own_(detail::start_dataset("dataset_writer", detail::internals::of(budgets), path,
                                   options)) {}

  dataset_writer(const dataset_writer&) = delete;
  dataset_writer& operator=(const dataset_writer&) = delete;
  dataset_writer(dataset_writer&&) noexcept = default;
  dataset_writer& operator=(dataset_writer&&) noexcept = default;
  ~dataset_writer() = default;

  /// Sets an attribute of the data set as a whole.
  void set_attribute(const std::string& name, const attribute& value) {
    detail::set_dataset_attribute(own_, name, value);
  }

  /// Copies a variable with its dimensions and attributes, and the variable that holds its bounds.
  void copy(const dataset& from, const std::string& name) {
    detail::copy_variable(own_, detail::internals::of(from), name);
  }

  /// Writes a variable from an array, a view, a tiered array, an expression, a vector or a number.
  template <detail::executor Executor, detail::variable_values X, class = detail::this_build>
  void add(const Executor& on, const std::string& name, const std::vector<std::string>& dimensions,
           const X& values, const variable_options& options = {}) {
    write(detail::add_variable, "dataset_writer.add", on, name, dimensions, values, options);
  }
  template <detail::variable_values X, class = detail::this_build>
  void add(const std::string& name, const std::vector<std::string>& dimensions, const X& values,
           const variable_options& options = {}) {
    add(detail::executor_for<X>{}, name, dimensions, values, options);
  }

  /// Adds one entry along a variable's first dimension, so `values` has one axis fewer than there
  /// are dimensions. The first call makes the variable, with its options.
  template <detail::executor Executor, detail::variable_values X, class = detail::this_build>
  void append(const Executor& on, const std::string& name,
              const std::vector<std::string>& dimensions, const X& values,
              const variable_options& options = {}) {
    write(detail::append_to_variable, "dataset_writer.append", on, name, dimensions, values,
          options);
  }
  template <detail::variable_values X, class = detail::this_build>
  void append(const std::string& name, const std::vector<std::string>& dimensions, const X& values,
              const variable_options& options = {}) {
    append(detail::executor_for<X>{}, name, dimensions, values, options);
  }

  /// A new variable as a tiered array of the cache, for loops to fill. Its elements start as NaN if
  /// they are real, and otherwise as their `_FillValue` or zero.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> create(const std::string& name,
                                   const std::vector<std::string>& dimensions,
                                   const shape<N>& extents, const variable_options& options = {}) {
    detail::check_storable<T>();
    return {detail::unchecked{},
            detail::create_variable(
                own_, {"dataset_writer.create", name, dimensions, detail::request_for<T, Space>(),
                       detail::listed(extents), options})};
  }

  /// Puts all that has been written at the path, in one step, and returns when it is durable. A
  /// Zarr data set can then be changed and committed again. A netCDF file is finished.
  void commit() { detail::commit_dataset(own_); }

 private:
  template <class Executor, class X, class = detail::this_build>
  void write(decltype(&detail::add_variable) action, const char* call, const Executor& on,
             const std::string& name, const std::vector<std::string>& dimensions, const X& values,
             const variable_options& options) {
    detail::with_filler(call, detail::in_any_order(on), values,
                        [&](const detail::element_request& elements, detail::tuple_text extents,
                            const detail::variable_filler& fill) {
                          action(own_, {call, name, dimensions, elements, extents, options}, fill);
                        });
  }

  detail::handle own_;
};

}  // namespace strata::inline STRATA_ABI
