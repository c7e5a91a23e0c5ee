// bincount: counts or sums weights by label. Each CPU thread or group of GPU thread blocks adds to
// its own copy of the bins, and the copies are then summed.
#pragma once

#include "common.hpp"

#ifdef __CUDACC__
#include "../gpu/bincount.hpp"
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

/// foreach on a known number of CPU threads, also where the CPU stands in for the GPU.
struct work_on_threads : work_base {
  template <class Backend, class Function, class Arguments>
  bool run(Backend backend, const prepared_loop& p, const Function& function,
           const Arguments& slots) const {
    backend.threads = threads;
    return foreach_work::run(backend, p, function, slots);
  }

  int threads;
};

template <class Label>
STRATA_HD bool is_a_bin(const Label& label, index_t count) {
  if constexpr (sizeof(Label) > sizeof(index_t)) {
    return label >= 0 && label < count;
  } else {
    return static_cast<unsigned long>(label) < static_cast<unsigned long>(count);
  }
}

/// Neighbouring elements add to different copies of the bins. Otherwise, in a run of one label,
/// each addition would wait for the one before.
struct add_to_bin {
  index_t count, pitch, turn_mask;
  template <class Bins, class Label, class Weight>
  void operator()(const Bins& bins, const Label& label, const Weight& weight, index_t turn) const {
    using Sum = typename Bins::value_type;
    if (is_a_bin(label, count))
      bins.data()[(turn & turn_mask) * pitch + static_cast<index_t>(label)] +=
          static_cast<Sum>(weight);
  }
};

#ifdef __CUDACC__
template <class Sum>
struct label_term {
  index_t count;
  template <class Label, class Weight>
  STRATA_HD label_sum<Sum> operator()(const Label& label, const Weight& weight) const {
    return {is_a_bin(label, count) ? static_cast<index_t>(label) : -1, static_cast<Sum>(weight)};
  }
};
#endif

inline namespace STRATA_BUILD {

/// `weights` has the shape of `labels`, or is a number.
template <class Sum, class Executor, class Labels, class Weights>
auto sum_into_bins(const char* call, const Executor& on, Labels& labels, const Weights& weights,
                   index_t count) {
  static_assert(std::is_integral_v<value_t<Labels>>,
                "bincount needs integer labels: for others, use st::histogram.");
  if (count < 0) fail<shape_error>(call, ": the number of bins is ", count, ", which is negative");
  const call_scope scope(call, on);
  result_array<Executor, Labels, Sum, 1> result({count}, uninitialized);
  if (count == 0) return result;
  const bool on_gpu = Executor::on_gpu && gpu_in_use();
  // More copies than the labels could fill would cost more than they save.
  const index_t copies_in_2_mib = greater<index_t>((1 << 18) / count, 1);
  index_t most =
      on_gpu ? lesser<index_t>(copies_in_2_mib, 128) : team_size(labels.size() * 8, threads_of(on));
  constexpr bool has_budget = out_of_core<Labels> || out_of_core<const Weights>;
  if (has_budget) most = lesser(most, copies_in_2_mib);
  index_t copies = clamped<index_t>(labels.size() / count, 1, most);
  if (on_gpu) copies = index_t{1} << log2_down(copies);
  const index_t pitch = round_up(count, host_alignment / index_t{sizeof(Sum)});
  const index_t turns = !on_gpu && count <= 1024 ? 4 : 1;  // while they fit the L1 cache
  // With tiered operands, a single copy of the bins is the result itself, which saves memory.
  const bool in_result = has_budget && copies * turns == 1;
  working_array<Executor, Sum, 2> bins({in_result ? 0 : copies * turns, pitch});
  if (in_result) strata::fill(on, result, Sum());
  Sum* const first_bin = in_result ? result.data() : bins.data();
  if (!on_gpu) {
    scratch_operand<Sum> own = scratch<Sum>(turns * pitch);
    own.given = first_bin;
    checked_loop(call, in_any_order(on), work_on_threads{{}, static_cast<int>(copies)},
                 add_to_bin{count, pitch, turns - 1}, own, as_operand(labels), as_operand(weights),
                 offsets_operand<rank_of<Labels>>{{}, c_order(call, labels.shape())});
  }
#ifdef __CUDACC__
  if constexpr (Executor::on_gpu) {
    if (on_gpu) {
      const add_to_bins<Sum> add{first_bin, count, pitch, static_cast<unsigned>(copies - 1)};
      array<bool, 0, device> unused(shape<0>(), uninitialized);
      checked_reduction(call, on, unused.view(), reducer_of<bool>(label_sum<Sum>{-1, 0}, add, add),
                        label_term<Sum>{count}, as_operand(labels), as_operand(weights));
    }
  }
#endif
  if (in_result) return result;
  checked_reduction(call, in_any_order(on), result.slice(newaxis), reducer_of<Sum>(Sum(), plus),
                    identity_function{},
                    make_view_operand<false>(bins.as_const().slice(all, range(0, count))));
  return result;
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// How often each label from 0 to `count - 1` occurs; other labels are skipped. Throws shape_error
/// if the count is negative.
template <detail::executor Executor, detail::array_like Labels, detail::integer I>
auto bincount(const Executor& on, Labels&& labels, I count) {
  return detail::sum_into_bins<index_t>("bincount", on, labels, 1, detail::saturated(count));
}
/// The sum of the weights of each label, as `double`. Throws shape_error if the shapes differ.
template <detail::executor Executor, detail::array_like Labels, detail::array_like Weights,
          detail::integer I>
auto bincount(const Executor& on, Labels&& labels, Weights&& weights, I count) {
  static_assert(detail::rank_of<Labels> == detail::rank_of<Weights>,
                "bincount needs labels and weights of one rank.");
  if constexpr (detail::rank_of<Labels> == detail::rank_of<Weights>) {
    if (labels.shape() != weights.shape()) {
      detail::fail<shape_error>("bincount: the labels have shape ", labels.shape(),
                                ", but the weights have shape ", weights.shape());
    }
    return detail::sum_into_bins<double>("bincount", on, labels, weights, detail::saturated(count));
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(bincount, detail::array_like<First>)

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
