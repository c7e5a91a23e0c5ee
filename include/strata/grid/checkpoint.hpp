// save_fields and load_fields: several fields and some attributes as one data set.
#pragma once

#include "../dataset/backend_api.hpp"
#include "../ranks/files.hpp"
#include "../tiered/cache.hpp"
#include "field.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The names of a field's dimensions. They record its staggering, which the shape does not show on
/// a periodic axis.
template <int N>
std::vector<std::string> dimensions_of(const field_state<N>& f) {
  std::vector<std::string> names;
  names.reserve(N);
  for (int k = 0; k != N; ++k)
    names.push_back("zyx"[3 - N + k] +
                    std::string((f.layout.faces >> k & 1U) != 0 ? "_face" : "_cell"));
  return names;
}

/// Chunks of about a subdomain, so that each rank writes mostly its own points, and of at most 4
/// MiB.
template <int N>
shape<N> checkpoint_chunks(const field_state<N>& f) {
  const decomposition<N>& d = f.grid->partition;
  shape<N> chunks;
  index_t room = greater((4 << 20) / f.layout.element_size, 1);
  for (int k = N - 1; k >= 0; room /= chunks[k--]) {
    const index_t own = divide_up(d.points_along(k, f.layout.faces), d.grid[k]);
    chunks[k] = divide_up(own, divide_up(own, room));
  }
  return chunks;
}

inline cache checkpoint_cache() { return cache({.device = 0, .pinned = 0, .host = 128 << 20}); }

/// Starts a save or a load. Throws io_error on all ranks unless the fields have different names.
template <class... Fields>
std::unique_ptr<const collective> begin_checkpoint(const char* call,
                                                   const std::filesystem::path& path,
                                                   const Fields&... fields) {
  const auto states = states_of(call, fields...);
  const file_name file(call, path);
  if (states.empty()) file.refuse("the list of fields is empty");
  std::string labels;
  for (const auto& f : states) labels += ' ' + f->label;
  auto all = states[0]->grid->begin_checked(call, " of" + labels);
  all->template expect_same<io_error>("the path " + path.string());
  for (const auto& f : states) {
    if (f->name.empty()) file.refuse(f->label + " needs a .name to be in a checkpoint");
    if (std::ranges::count(states, f->name, [](const auto& other) { return other->name; }) > 1)
      file.refuse("two fields are called \"" + f->name + '"');
  }
  return all;
}

/// Throws io_error unless a checkpoint's variable is like the field.
template <class T, int N>
void check_variable(const file_name& file, const variable_info& info, const field_state<N>& f) {
  const shape<N> points = f.grid->partition.whole(f.layout.faces);
  const auto refuse = [&](const std::string& stored, const std::string& own) {
    file.refuse("the variable \"" + f.name + "\" has " + stored + ", but " + f.label + " has " +
                own);
  };
  if (info.dimensions != dimensions_of(f))
    refuse(info.dimensions.empty() ? "no dimension names"
                                   : "the dimensions (" + listed_names(info.dimensions) + ')',
           '(' + listed_names(dimensions_of(f)) + ')');
  if (!std::ranges::equal(info.shape, points))
    refuse(message("shape ", tuple_text{info.shape.data(), N}).c_str(), message(points).c_str());
  // netCDF stores bools as bytes.
  if (info.dtype != type_name<T>() && !(is_bool<T> && info.dtype == "int8"))
    refuse("elements of " + info.dtype, type_name<T>());
}

inline namespace STRATA_BUILD {

template <class Executor, class T, int N, class Space>
void save_field(const collective& all, const Executor& on, const std::filesystem::path& path,
                const handle& writer, const field<T, N, Space>& f) {
  check_storable<T>();
  const field_state<N>& state = *field_access::of(f);
  const file_request file{all.call, path / f.name(), file_format::zarr, request_for<T, host>()};
  const shape<N> points = f.shape();
  tiered_array<T, N> out;
  all.all_or_none([&] {
    if (all.rank != 0) return;
    out = {unchecked{}, create_variable(writer, {all.call,
                                                 f.name(),
                                                 dimensions_of(state),
                                                 file.elements,
                                                 listed(points),
                                                 {.chunks = checkpoint_chunks(state)}})};
  });
  write_together(all, on, file, out, state.grid->partition, state.layout.faces, f.view());
}

/// Reads this rank's points of a field, and returns the step that copies them into it.
template <class Executor, class T, int N, class Space>
std::function<void()> read_field(const file_name& file, const Executor& on, const handle& dataset,
                                 field<T, N, Space>& f) {
  const field_state<N>& state = *field_access::of(f);
  check_variable<T>(file, describe_variable(dataset, f.name()), state);
  const tiered_array<const T, N> in(unchecked{}, open_variable(file.call(), dataset, true, f.name(),
                                                               request_to_read<T, host>(), N, {}));
  const auto points = std::make_shared<array<T, N>>(read_box(file.call(), in, state.own));
  return [&on, &f, points] { strata::copy(on, f.view(), *points); };
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// Writes the fields' own points and rank 0's attributes as a data set, which replaces any at the
/// path: a Zarr group if that ends in ".zarr", and otherwise a netCDF file. Each argument is a
/// field or a container of fields. Collective. Throws io_error on all ranks or none, and then
/// leaves what was at the path.
template <detail::executor Executor, detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
void save_fields(const Executor& on, const std::filesystem::path& path,
                 const attribute_map& attributes, const Fields&... fields) {
  const auto together = detail::begin_checkpoint("save_fields", path, fields...);
  detail::handle writer;
  together->all_or_none([&] {
    if (together->rank != 0) return;
    writer =
        detail::start_dataset(together->call, detail::internals::of(detail::checkpoint_cache()),
                              path, {.overwrite = true});
    for (const auto& [name, value] : attributes) detail::set_dataset_attribute(writer, name, value);
  });
  detail::for_each_field([&](const auto& f) { detail::save_field(*together, on, path, writer, f); },
                         fields...);
  together->all_or_none([&] {
    if (together->rank == 0) detail::commit_dataset(std::exchange(writer, {}));
  });
}

template <detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
void save_fields(const std::filesystem::path& path, const attribute_map& attributes,
                 const Fields&... fields) {
  strata::save_fields(detail::executor_of_fields<Fields...>{}, path, attributes, fields...);
}

template <detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
void save_fields(const std::filesystem::path& path, const Fields&... fields) {
  strata::save_fields(path, attribute_map(), fields...);
}

/// Sets the fields' own points, but not their ghosts, from the variables with their names, and
/// returns the data set's attributes. Any number of ranks can load it. Collective. Throws io_error
/// on all ranks or none, for example for another shape, staggering or element type, and then leaves
/// all fields as they were.
template <detail::executor Executor, detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
attribute_map load_fields(const Executor& on, const std::filesystem::path& path,
                          Fields&... fields) {
  const auto together = detail::begin_checkpoint("load_fields", path, fields...);
  detail::handle dataset;
  // Rank 0 opens it first, since that also finishes a save that was killed between two renames.
  for (const bool is_first : {true, false}) {
    together->all_or_none([&] {
      if (is_first == (together->rank == 0))
        dataset =
            detail::open_dataset(detail::internals::of(detail::checkpoint_cache()), {path}, {});
    });
  }
  attribute_map attributes;
  std::vector<std::function<void()>> copies;
  together->all_or_none([&] {
    attributes = detail::attributes_of(dataset);
    detail::for_each_field(
        [&](auto& f) {
          copies.push_back(detail::read_field({together->call, path}, on, dataset, f));
        },
        fields...);
  });
  together->all_or_none([&] {
    for (const auto& copy_points : copies) copy_points();
  });
  return attributes;
}

template <detail::some_fields... Fields>
  requires(sizeof...(Fields) > 0)
attribute_map load_fields(const std::filesystem::path& path, Fields&... fields) {
  return strata::load_fields(detail::executor_of_fields<Fields...>{}, path, fields...);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
