// update_ghosts: fills the ghosts of many fields from walls, periodic axes and other ranks at once.
#pragma once

#include "field.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// One update of some fields, once it has been checked.
template <int N>
struct ghost_update {
  template <class Depth>
  ghost_update(const char* name, const Depth& given,
               std::vector<std::shared_ptr<field_state<N>>> states, bool is_for_gpu)
      : call(name), fields(std::move(states)) {
    if (fields.empty()) return;
    if (std::ssize(fields) > ghosted_array<N>::most)
      fail<shape_error>(call, ": there are ", fields.size(),
                        " fields, but the limit for one update is ", +ghosted_array<N>::most);
    const shape<N> depth = checked_depth(given);
    for (const index_t layers : depth) signature = signature * 1000003 + layers;
    std::vector<ghosted_array<N>> layouts;
    layouts.reserve(fields.size());
    for (const auto& f : fields) {
      f->check_not_pending(call);
      addresses.of[ghosted_array<N>::points_address(static_cast<int>(layouts.size()))] = f->points;
      addresses.of[ghosted_array<N>::constants_address(static_cast<int>(layouts.size()))] =
          f->constants;
      layouts.push_back(f->layout);
      signature = signature * 1000003 + f->number;
      for (const char* const used : std::array{f->points, f->constants}) {
        if (this_thread.graph != nullptr && used != nullptr)
          this_thread.graph->operands.add(call, reinterpret_cast<index_t>(used));
      }
    }
    exchange = &fields[0]->grid->exchange_for(call, depth, layouts, is_for_gpu, [&] {
      std::string text = message(" to depth ", depth, " of").c_str();
      for (const auto& f : fields) text += ' ' + f->description();
      return text;
    });
  }

  template <class Depth>
  shape<N> checked_depth(const Depth& given) const {
    static_assert(integer<Depth> || std::is_same_v<Depth, shape<N>>,
                  "A depth is an integer, or an st::shape with one for each axis of the grid.");
    const shape<N> depth = radius_on_each_axis<N>(given);
    const shape<N>& ghosts = fields[0]->grid->partition.halo;
    for (int k = 0; k != N; ++k) {
      if (depth[k] < 0 || depth[k] > ghosts[k])
        fail<index_error>(fields[0]->in(call).c_str(), " has the ghosts ", ghosts,
                          ", so it cannot be updated to depth ", depth);
    }
    return depth;
  }

  template <class... Spaces, class Executor, class = this_build>
  pending_exchange start(const Executor& on) const {
    if (fields.empty()) return {};
    const auto when_done = [kept = fields] {
      for (const auto& f : kept) {
        f->is_pending = false;
        f->pending = nullptr;
      }
    };
    const grid_state<N>& grid = *fields[0]->grid;
    if (!grid.uses_mpi()) exchange->fill_locally<Spaces...>(call, on, addresses);
    pending_exchange pending =
        grid.uses_mpi()
            ? exchange->start<Spaces...>(*grid.begin(call), on, addresses, when_done, signature)
            : ghost_exchange::finished(when_done);
    for (const auto& f : fields) {
      f->is_pending = true;
      f->pending = grid.uses_mpi() ? exchange : nullptr;
    }
    return pending;
  }

  const char* call;
  std::vector<std::shared_ptr<field_state<N>>> fields;
  std::size_t signature = 1;  // a hash of the depth and of which fields these are
  move_addresses addresses{};
  ghost_exchange* exchange = nullptr;
};

template <class Depth, class... Fields>
auto checked_update(const char* call, const Depth& depth, Fields&... fields) {
  static_assert(((!std::is_const_v<Fields> || !is_field<std::remove_const_t<Fields>>) && ...),
                "An update writes the ghosts, so its fields cannot be const.");
  return ghost_update(call, depth, states_of(call, fields...),
                      executor_of_fields<Fields...>::on_gpu);
}

}  // namespace detail

inline namespace STRATA_BUILD {

/// Fills the ghosts of the fields to that depth, corners included, after the executor's earlier
/// work. Each argument is a field or a container of fields. Collective. Throws index_error for a
/// depth beyond the ghosts, and shape_error for fields of different grids, before it changes
/// anything.
template <detail::executor Executor, class Depth, detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
void update_ghosts(const Executor& on, const Depth& depth, Fields&... fields) {
  detail::checked_update("update_ghosts", depth, fields...)
      .template start<typename detail::fields_of<Fields>::space...>(on)
      .wait();
}

template <class Depth, detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0 && !detail::executor<Depth>)
void update_ghosts(const Depth& depth, Fields&... fields) {
  strata::update_ghosts(detail::executor_of_fields<Fields...>{}, depth, fields...);
}

/// Starts the same update, from the points as they are now. The ghosts are filled by the result's
/// `wait`, or by the first loop that reaches one of them.
template <detail::executor Executor, class Depth, detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
[[nodiscard]] pending_exchange begin_update_ghosts(const Executor& on, const Depth& depth,
                                                   Fields&... fields) {
  return detail::checked_update("begin_update_ghosts", depth, fields...)
      .template start<typename detail::fields_of<Fields>::space...>(on);
}

template <class Depth, detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0 && !detail::executor<Depth>)
[[nodiscard]] pending_exchange begin_update_ghosts(const Depth& depth, Fields&... fields) {
  return strata::begin_update_ghosts(detail::executor_of_fields<Fields...>{}, depth, fields...);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
