// The entry points that run a loop on the CPU. They compile a body's inner loops, and hand those to
// the panel walker as function pointers.
#pragma once

#include "edge_panels.hpp"
#include "panel_walker.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Sets a slot's cursors for a loop of one axis. Returns false if the vectorised loop cannot take
/// the slot's steps as they are.
template <class Slot>
bool set_dense_cursors(const loop& l, cursor* cursors) {
  for (int k = 0; k != Slot::tracks; ++k) {
    const track& t = l.tracks[Slot::track + k];
    if (needs_gather(t, {Slot::dense_step(k), false})) return false;
    cursors[Slot::track + k] = {t.data, t.start, t.stride[0], 0};
  }
  return true;
}

/// Whether a loop is one short dense row for one thread, and if so sets its cursors. Such a loop
/// skips the planner, whose cost would show.
template <class... Slots>
bool is_one_short_row(const loop& l, int threads, const cpu_tuning& tuning,
                      [[maybe_unused]] cursor* cursors) {
  return threads == 1 && l.rank == 1 && l.extent[0] <= tuning.panel_elements &&
         (set_dense_cursors<Slots>(l, cursors) && ...);
}

template <class Rows>
using dense_versions = multiversioned<Rows, const void*, const cursor*, index_t, index_t, bool>;

template <class Body, class Rows, isa Set>
void rows_with_edges(const void* b, const cursor* cursors, index_t length, index_t rows,
                     bool streams) {
  const dense_function dense = dense_versions<Rows>::compiled_for(Set);
  edge_panel<Body>(*static_cast<const Body*>(b), dense, cursors, length, streams).run(rows);
}

/// The function that runs any panel of dense rows with the vectorised loop Rows.
template <class Body, class Rows>
dense_function dense_function_for(isa set) {
  if constexpr (Body::has_edges) {
    return set == isa::avx512 ? rows_with_edges<Body, Rows, isa::avx512>
           : set == isa::avx2 ? rows_with_edges<Body, Rows, isa::avx2>
                              : rows_with_edges<Body, Rows, isa::baseline>;
  } else {
    return dense_versions<Rows>::compiled_for(set);
  }
}

/// Whether every window of a loop moves backwards along axis 0, one element at a time.
template <class... Slots>
bool has_backward_windows(const loop& l) {
  return (
      (!is_window<Slots> || l.tracks[Slots::track].stride[0] == dense_step_of<Slots, true>(0)) &&
      ...);
}

/// Builds the cpu_kernel of a body, and owns the tables that the kernel points to. Rows is the
/// body's vectorised loop, or void for none. The body must outlive this object.
template <class Body, class Rows = std::conditional_t<Body::has_subarrays, void, dense_rows<Body>>>
class erased_body;

template <class Function, class... Slots, class Rows>
class erased_body<body<Function, Slots...>, Rows> {
  static constexpr bool vectorised = !std::is_void_v<Rows>;
  using body_type = body<Function, Slots...>;
  static constexpr bool is_backward = std::is_same_v<Rows, backward_rows<body_type>>;

 public:
  erased_body(const body_type& b, isa set)
      : kernel{&b, strided_rows<body_type>, nullptr, needs_, gatherers_} {
    if constexpr (vectorised) kernel.dense = dense_function_for<body_type, Rows>(set);
    if constexpr (body_type::has_subarrays) kernel.strided = subarray_rows<body_type>;
    (describe<Slots>(set), ...);
  }
  /// For a formula, whose inner loops were compiled at run time.
  erased_body(const body_type& b, isa set, decltype(cpu_kernel::strided) strided,
              decltype(cpu_kernel::dense) dense)
      : kernel{&b, strided, dense, needs_, gatherers_} {
    (describe<Slots>(set), ...);
  }
  erased_body(const erased_body&) = delete;
  erased_body& operator=(const erased_body&) = delete;
  ~erased_body() = default;

  cpu_kernel kernel;

 private:
  template <class Slot>
  void describe([[maybe_unused]] isa set) {
    gather_function gather = nullptr;
    if constexpr (vectorised || Slot::kind == role::subarray) gather = gather_for<Slot>(set);
    for (int k = 0; k != Slot::tracks; ++k) {
      needs_[Slot::track + k] = {dense_step_of<Slot, is_backward>(k), gather != nullptr};
      gatherers_[Slot::track + k] = gather;
    }
  }

  track_needs needs_[body_type::track_capacity];
  gather_function gatherers_[body_type::track_capacity];
};

/// The number of threads for a loop: `requested`, or if that is 0, as many as the bytes that the
/// loop moves are worth.
inline int threads_for(const loop& l, int requested) {
  index_t bytes_per_call = 0;
  for (const track& t : l) {
    bytes_per_call +=
        t.size == 0 ? 8 : clamped<index_t>(t.subarray_bytes(), t.size, bytes_worth_a_team);
  }
  return team_size(lesser(l.size(), bytes_worth_a_team) * bytes_per_call, requested);
}

/// Runs a simplified loop in any order, and returns the plan that it used. If `threads` is 0, the
/// size of the loop decides their number.
template <class Function, class... Slots>
cpu_plan run_on_cpu(const body<Function, Slots...>& b, loop& l, int threads, isa set = best_isa(),
                    const cpu_tuning& tuning = default_cpu_tuning) {
  using body_type = body<Function, Slots...>;
  threads = threads_for(l, threads);

  if constexpr (!body_type::has_subarrays) {
    cursor cursors[body_type::track_capacity];
    if (is_one_short_row<Slots...>(l, threads, tuning, cursors)) {
      dense_function_for<body_type, dense_rows<body_type>>(set)(&b, cursors, l.extent[0], 1, false);
      return {cpu_path::dense, l.extent[0], 1, false, false};
    }
  }
  if constexpr (body_type::has_windows && !body_type::has_subarrays) {
    using rows = backward_rows<body_type>;
    if (has_backward_windows<Slots...>(l))
      return run_panels(erased_body<body_type, rows>(b, set).kernel, l, threads, tuning);
  }
  return run_panels(erased_body<body_type>(b, set).kernel, l, threads, tuning);
}

/// Runs a loop in the order of its axes; returns false as soon as the function does.
template <class Body>
bool run_in_order(const Body& b, loop& l) {
  return run_panels_in_order({&b, strided_rows<Body>, nullptr, nullptr, nullptr}, l);
}

}  // namespace strata::inline STRATA_ABI::detail
