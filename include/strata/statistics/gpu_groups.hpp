// The passes of a reduction by groups on the GPU.
#pragma once

#include "../runtime/memory/temp_buffer.hpp"
#include "span_kernel.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Backend, class Reducer, int Kept>
struct gpu_group_passes {
  using A = typename Reducer::accumulator;

  /// Reduces a simplified loop whose body has no windows and no subarrays.
  template <int Reduced, class Body>
  void reduce(const Body& b, loop& l, const label_table& labels) const {
    const kept_axes kept = put_kept_axes_first(l, warp_threads);
    if constexpr (!is_partial<Body>) {
      if (!kept.are_fastest && reduce_spans<Reduced>(b, l, kept, labels)) return;
    }
    const segment_plan plan = plan_segments(l, kept, labels, stores_empty_groups, tuning);
    if (plan.segment_count == 0) return;
    gpu_group_passes next = *this;
    next.stores_empty_groups = false;
    using kernel = segment_kernel<Reducer, Body, Kept, Reduced>;
    next.run_pass(l, kept.rank, plan, plan.segment_count << plan.team_shift, labels.groups,
                  [&](const kept_axes& piece, const unsigned* tables, char* partials) {
                    const index_t teams = teams_per_segment(l, piece);
                    const auto common =
                        group_params<Reducer, Body, Kept, Reduced>::of(r, b, l, piece, partials);
                    const typename kernel::params p{
                        common,
                        target,
                        reinterpret_cast<const segment*>(tables),
                        tables + plan.segment_count * plan.words_in_segment,
                        static_cast<unsigned>(teams * plan.segment_count),
                        plan.team_shift,
                        !kept.are_fastest,
                        make_divider(kept.are_fastest ? teams : plan.segment_count),
                        kept.are_fastest ? 1U : results_per_thread,
                        kept.are_fastest ? common.teams_in_row.divisor : 1};
                    const index_t blocks =
                        divide_up(index_t{p.teams} << plan.team_shift, kernel::threads);
                    backend.launcher.template launch_cooperative<kernel>(
                        call, static_cast<unsigned>(blocks), 0, p);
                  });
  }

  const char* call;
  const Backend& backend;
  Reducer r;
  group_target<typename Reducer::result> target;
  const gpu_group_tuning& tuning;
  /// False once a pass has done so, since further passes see only some of the groups.
  bool stores_empty_groups = target.finishes;

 private:
  /// Returns false, and does nothing, if the loop does not suit spans.
  template <int Reduced, class Body>
  bool reduce_spans(const Body& b, loop& l, const kept_axes& kept,
                    const label_table& labels) const {
    using kernel = span_kernel<Reducer, Body, Kept, Reduced>;
    const index_t length = kernel::span_length(l, kept, tuning.span_bytes);
    if (length < tuning.least_span || l.size() / kept.size < tuning.least_span) return false;
    const span_plan plan = plan_spans(l, kept, labels, length, tuning);
    if (plan.span_count == 0) return false;
    const index_t bundles = divide_up(plan.span_count, plan.in_bundle);
    run_pass(l, kept.rank, plan, bundles * kernel::threads, labels.groups,
             [&](const kept_axes& piece, const unsigned* tables, char* partials) {
               typename kernel::params p{
                   group_params<Reducer, Body, Kept, Reduced>::of(r, b, l, piece, partials),
                   tables,
                   static_cast<unsigned>(plan.span_count),
                   static_cast<unsigned>(plan.in_bundle),
                   make_divider(teams_per_segment(l, piece)),
                   {},
                   {},
                   {},
                   false};
               const index_t shared_bytes = kernel::lay_out(p, l, piece, length);
               backend.launcher.template launch_cooperative<kernel>(
                   call, static_cast<unsigned>(bundles * p.blocks_per_bundle.divisor), shared_bytes,
                   p);
             });
    return true;
  }

  /// Uploads a plan, calls `launch(piece, tables, partials)` for each piece of the loop, and
  /// reduces the partials. `threads` are those that the plan needs for a few results.
  template <class Plan, class Launch>
  void run_pass(loop& l, int kept_rank, const Plan& plan, index_t threads, int groups,
                const Launch& launch) const {
    const auto bytes = static_cast<index_t>(plan.tables.size() * sizeof(unsigned));
    const temp_buffer tables(call, Backend::memory, bytes);
    set_without_waiting(call, tables, plan.tables.data(), bytes);
    const auto rows = static_cast<index_t>(plan.partial_labels.size());
    const index_t row_bytes = rows * index_t{sizeof(A)};
    const index_t most = lesser(tuning.most_threads / threads,
                                tuning.partial_bytes / greater<index_t>(row_bytes, 1));
    for_each_piece(l, kept_rank, most, [&](const kept_axes& piece) {
      const temp_buffer partials(call, Backend::memory, row_bytes * piece.size);
      launch(piece, reinterpret_cast<const unsigned*>(tables.data()), partials.data());
      if (rows > 0)
        reduce_partials(l, piece, partials.data(), {plan.partial_labels.data(), groups}, rows);
    });
  }

  /// Cuts the loop along its kept axes into pieces that have at most `most` results in a group.
  template <class Visit>
  static void for_each_piece(loop& l, int kept_rank, index_t most, const Visit& visit) {
    kept_axes piece{kept_rank, 1, false};
    int longest = 0;
    for (int d = 0; d < kept_rank; piece.size *= l.extent[d++])
      longest = l.extent[d] > l.extent[longest] ? d : longest;
    if (piece.size <= greater<index_t>(most, 1)) return visit(piece);
    visit_halves(l, longest, [&] { for_each_piece(l, kept_rank, most, visit); });
  }

  void reduce_partials(const loop& first, const kept_axes& kept, char* partials,
                       const label_table& labels, index_t rows) const {
    track tracks[] = {
        {partials, 0, {}, sizeof(A), access::read, false, 0}, count_from(0), result_track(first)};
    loop l{kept.rank + 1, {}, tracks, 3};
    index_t stride = sizeof(A);
    for (int d = 0; d <= kept.rank; stride *= l.extent[d++]) {
      l.extent[d] = d < kept.rank ? first.extent[d] : rows;
      tracks[0].stride[d] = stride;
    }
    position_track(l).stride[kept.rank] = 1;
    result_track(l).stride[kept.rank] = 0;
    merge_axes(l);
    reduce<1>(partial_body<A>{}, l, labels);
  }
};

}  // namespace strata::inline STRATA_ABI::detail
