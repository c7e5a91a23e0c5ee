// The state behind st::dataset_writer: it checks each variable against the others, gives it an
// array of the cache over the draft, and commits them all together.
#include <sstream>

#include "../cache/closing.hpp"
#include "../cache/open_create.hpp"
#include "../store/chunking.hpp"
#include "../tiling/chunk_mapping.hpp"
#include "copy_selection.hpp"
#include "member_file.hpp"
#include "names.hpp"
#include "reader.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

class writer_state : public process_bound {
 public:
  writer_state(const file_name& target, handle cache, const dataset_writer_options& options)
      : cache_(std::move(cache)) {
    if (options.overwrite && options.append)
      target.refuse("cannot be both overwritten and appended to");
    const std::string suffix = suffix_of(target.path());
    if (suffix == ".npy" || suffix == ".npz" || suffix == ".zip")
      target.refuse("ends in " + suffix +
                    ", but a data set is written as netCDF or as a .zarr directory");
    draft_ =
        suffix == ".zarr" ? start_zarr_draft(target, options) : start_netcdf_draft(target, options);
    for (existing_variable& old : draft_->existing())
      variables_[old.name].info = std::move(old.info);
  }

  ~writer_state() override {
    draft_->seal("its writer is gone, so nothing could commit these changes");
    draft_->release();
  }

  /// Runs one call of the writer. Calls on several threads take turns.
  template <class Work>
  auto run(const char* call, const Work& work) {
    refuse_if_restricted(call, "write a file");
    state_of(cache_).check_usable(call);
    const std::scoped_lock hold(lock_);
    if (std::exchange(is_in_call_, true))
      refuse(call, "cannot be used from inside one of its own calls");
    const scope_exit leave([&] { is_in_call_ = false; });
    draft_->check_writable(call);
    return work();
  }

  void set_attribute(const char* call, const std::string& name, const attribute& value) {
    const attribute checked = checked_attribute(call, *draft_, name, value);
    changing([&] { draft_->set_attribute(name, checked); });
  }

  /// `fill` may be empty, if the user is to fill the array.
  selection add(const variable_request& wanted, const variable_filler& fill) {
    return define(checked_spec(wanted, false), fill);
  }

  void append(const variable_request& wanted, const variable_filler& fill) {
    const auto found = variables_.find(wanted.name);
    if (found == variables_.end()) {
      define(checked_spec(wanted, true), nullptr);
    } else {
      check_entry(wanted, found->second);
      if (!found->second.spec || !found->second.spec->grows) reopen(wanted, found->second);
    }
    variable& growing = variables_[wanted.name];
    const index_t length = growing.spec->length + 1;
    draft_->check_supported(wanted.call, *growing.spec, length);
    const selection& all = growing.array;
    selection entry{all.array, all.rank - 1, {}, {}, {}, {length - 1}};
    for (int k = 1; k < all.rank; ++k) {
      entry.extent[k - 1] = all.extent[k];
      entry.step[k - 1] = 1;
      entry.base[k - 1] = k;
    }
    growing.spec->length = growing.info.shape[0] = length;
    changing([&] { fill(entry); });
  }

  void copy(const char* call, const handle& dataset, const std::string& name) {
    if (copied_as_bounds_.erase(name) > 0) return;
    std::vector sources{std::pair(name, open_to_copy(call, dataset, name))};
    const std::string bounds = bounds_name(sources[0].second.info.attributes);
    if (bounds != name && !variables_.contains(bounds) &&
        std::ranges::count(variables_in(dataset), bounds) > 0)
      sources.emplace_back(bounds, open_to_copy(call, dataset, bounds));

    std::vector<std::shared_ptr<variable_spec>> specs;
    for (const auto& [own_name, source] : sources) {
      const index_list chunks = chunk_extents(source.values);
      const variable_options options{
          source.info.attributes, std::vector(chunks.begin(), chunks.begin() + source.values.rank)};
      specs.push_back(checked_spec({call,
                                    own_name,
                                    source.info.dimensions,
                                    request_to_read(source.type),
                                    {source.values.extent.data(), source.values.rank},
                                    options},
                                   false));
    }
    for (std::size_t k = 0; k != specs.size(); ++k)
      define(specs[k],
             [&](const selection& to) { copy_selection(call, to, sources[k].second.values); });
    if (specs.size() > 1) copied_as_bounds_.insert(bounds);
  }

  void commit(const char* call) {
    // For each dimension, a variable that has it and its length there.
    std::map<std::string, std::pair<std::string, index_t>> lengths;
    for (const auto& [name, one] : variables_) {
      for (std::size_t k = 0; k != one.info.dimensions.size(); ++k) {
        const auto& [other, length] =
            lengths.try_emplace(one.info.dimensions[k], name, one.info.shape[k]).first->second;
        if (length != one.info.shape[k])
          refuse_lengths(call, one.info.dimensions[k], other, length, name, one.info.shape[k]);
      }
    }
    for (const auto& [name, one] : variables_) {
      if (!one.array.array) continue;
      // A flush would take the array as it is, although it is at no step in particular.
      if (array_of(one.array).failures.is_spoilt)
        refuse(call, "an evolve of \"" + name + "\" was cut off");
      array_of(one.array).flush(call);
    }
    bool can_go_on = false;
    changing([&] { can_go_on = draft_->commit(); });
    if (can_go_on) return;
    draft_->seal("has been committed, and a netCDF file cannot be changed after that");
    draft_->release();
  }

 private:
  struct variable {
    variable_info info;                   // without its chunks
    std::shared_ptr<variable_spec> spec;  // null if the data set had it before, until it grows
    selection array;
    bool is_users = false;  // whether the user has the array
  };

  [[noreturn]] void refuse(const char* call, const std::string& cause) const {
    file_name(call, draft_->path()).refuse(cause);
  }
  [[noreturn]] void refuse_shape(const char* call, const std::string& cause) const {
    throw shape_error(call + (": " + draft_->path().string()) + ": " + cause);
  }
  [[noreturn]] void refuse_lengths(const char* call, const std::string& dimension,
                                   const std::string& one, index_t length, const std::string& other,
                                   index_t other_length) const {
    refuse_shape(call, "the dimension \"" + dimension + "\" has length " + std::to_string(length) +
                           " in \"" + one + "\", but " + std::to_string(other_length) + " in \"" +
                           other + '"');
  }

  /// Runs what may leave the draft half changed if it throws.
  template <class Work>
  void changing(const Work& work) {
    try {
      work();
    } catch (...) {
      draft_->seal("an earlier call failed while it was writing, so the data set is incomplete");
      throw;
    }
  }

  selection array_for(store_ptr stored) const {
    selection array = array_over(cache_, std::move(stored));
    close_at_exit(array_of(array));
    return array;
  }

  selection define(const std::shared_ptr<variable_spec>& spec, const variable_filler& fill) {
    selection array;
    changing([&] {
      array = array_for(draft_->define(spec));
      variables_[spec->name] = {
          {spec->shape(), spec->type.name(), spec->dimensions, {}, spec->attributes},
          spec,
          array,
          !fill && !spec->grows};
      if (fill) fill(array);
    });
    return array;
  }

  /// Throws unless a new variable suits the data set.
  std::shared_ptr<variable_spec> checked_spec(const variable_request& wanted, bool grows) const {
    const char* const call = wanted.call;
    check_plain_name(call, *draft_, "variable", wanted.name);
    if (variables_.contains(wanted.name))
      refuse(call, "already has a variable \"" + wanted.name + '"');
    auto spec = std::make_shared<variable_spec>();
    spec->name = wanted.name;
    spec->dimensions = wanted.dimensions;
    spec->type = wanted.elements.type;
    spec->grows = grows;
    spec->grid = grid_for(wanted, grows);
    spec->compression = wanted.options.compression;
    spec->shards = wanted.options.shards.extents;
    check_dimensions(call, *spec);
    choose_chunks(wanted, *spec);
    set_attributes(call, *draft_, wanted.options.attributes, *spec);
    draft_->check_supported(call, *spec, 1);
    return spec;
  }

  chunk_grid grid_for(const variable_request& wanted, bool grows) const {
    chunk_grid g = grid_of(wanted.call, wanted.elements, wanted.extents);
    const index_t needed = g.rank + (grows ? 1 : 0);
    if (std::ssize(wanted.dimensions) != needed || needed > max_rank) {
      refuse_shape(wanted.call,
                   '"' + wanted.name + "\" has " + std::to_string(wanted.dimensions.size()) +
                       " dimension names, but " + (grows ? "an entry of shape " : "shape ") +
                       message(wanted.extents).c_str() + " needs " + std::to_string(needed) +
                       (needed > max_rank ? ", and the limit is 8" : ""));
    }
    if (!grows) return g;
    const index_t most_entries = max_index / 4 / greater<index_t>(g.bytes_in(g.extent), 1);
    std::shift_right(g.extent.begin(), g.extent.end(), 1);
    g.extent[0] = lesser(most_entries, index_t{1} << 40);
    ++g.rank;
    return g;
  }

  void check_dimensions(const char* call, const variable_spec& spec) const {
    // xarray takes a variable that is named like a dimension for that dimension's coordinate.
    const auto check_coordinate = [&](const std::string& name,
                                      const std::vector<std::string>& dimensions) {
      if (dimensions != std::vector{name})
        refuse_shape(
            call,
            '"' + name + "\" names a dimension, so that must be its only dimension as a variable");
    };
    for (int k = 0; k < spec.grid.rank; ++k) {
      const std::string& dimension = spec.dimensions[k];
      check_plain_name(call, *draft_, "dimension", dimension);
      if (std::ranges::count(spec.dimensions, dimension) > 1)
        refuse_shape(call, '"' + spec.name + "\" has the dimension \"" + dimension + "\" twice");
      if (dimension == spec.name) check_coordinate(spec.name, spec.dimensions);
      if (variables_.contains(dimension))
        check_coordinate(dimension, variables_.at(dimension).info.dimensions);
      if (k > 0 || !spec.grows) check_length(call, spec.name, dimension, spec.grid.extent[k]);
    }
    for (const auto& [name, other] : variables_) {
      if (std::ranges::count(other.info.dimensions, spec.name) > 0)
        check_coordinate(spec.name, spec.dimensions);
    }
  }

  /// A dimension along which variables are growing is checked only at the commit.
  void check_length(const char* call, const std::string& name, const std::string& dimension,
                    index_t length) const {
    std::optional<std::pair<std::string, index_t>> conflict;
    for (const auto& [other, one] : variables_) {
      const auto axis =
          std::ranges::find(one.info.dimensions, dimension) - one.info.dimensions.begin();
      if (axis == std::ssize(one.info.dimensions)) continue;
      const bool grows = axis == 0 && one.spec && one.spec->grows;
      if (one.info.shape[axis] == length) return;
      if (!grows || one.info.shape[axis] > length) conflict = {other, one.info.shape[axis]};
    }
    if (conflict) refuse_lengths(call, dimension, conflict->first, conflict->second, name, length);
  }

  void choose_chunks(const variable_request& wanted, variable_spec& spec) const {
    chunk_grid& g = spec.grid;
    const std::vector<index_t>& given = wanted.options.chunks.extents;
    if (given.empty()) {
      // A chunk that is partly filled is written again at each commit, so those of a series are
      // small.
      const index_t usual =
          spec.grows ? greater<index_t>(g.bytes_in(g.extent) / g.extent[0], 64 << 10) : max_index;
      choose_contiguous_chunks(
          g, std::min({usual, index_t{4} << 20, chunk_bytes_for(cache_, wanted.elements.where),
                       chunk_bytes_for(cache_, tier::host)}));
    } else {
      set_given_chunks(wanted.call, g, given);
    }
    fit_chunks_to_shards(wanted.call, g, spec.shards, !given.empty());
  }

  void check_entry(const variable_request& wanted, const variable& old) const {
    const std::string name = '"' + wanted.name + '"';
    if (old.is_users) refuse(wanted.call, name + " was made by create, so it cannot grow");
    if (old.info.dimensions != wanted.dimensions || wanted.dimensions.empty())
      refuse_shape(wanted.call, name + " has the dimensions " + listed_names(old.info.dimensions) +
                                    ", not " + listed_names(wanted.dimensions));
    const std::vector<index_t> entry(old.info.shape.begin() + 1, old.info.shape.end());
    if (!std::ranges::equal(entry, std::span(wanted.extents.values, wanted.extents.count)))
      refuse_shape(wanted.call, name + " has entries of shape " + shape_text(entry) + ", not " +
                                    message(wanted.extents).c_str());
    if (old.info.dtype != wanted.elements.type.name())
      refuse(wanted.call,
             name + " holds " + old.info.dtype + ", not " + wanted.elements.type.name());
    // An entry's options are otherwise ignored, but these would change what its values mean.
    variable_spec given;
    given.name = wanted.name;
    given.type = wanted.elements.type;
    set_attributes(wanted.call, *draft_, wanted.options.attributes, given);
    for (const char* key :
         {"units", "calendar", "scale_factor", "add_offset", "_FillValue", "missing_value"}) {
      const attribute_map& stored = old.info.attributes;
      if (!given.attributes.contains(key) ||
          (stored.contains(key) && stored.at(key) == given.attributes.at(key)))
        continue;
      std::ostringstream cause;
      stored.contains(key) ? cause << key << " \"" << stored.at(key) << '"' : cause << "no " << key;
      cause << ", but the entry has \"" << given.attributes.at(key) << '"';
      refuse(wanted.call, name + " has " + cause.str());
    }
  }

  void reopen(const variable_request& wanted, variable& old) {
    auto spec = std::make_shared<variable_spec>();
    spec->name = wanted.name;
    spec->dimensions = wanted.dimensions;
    spec->type = wanted.elements.type;
    spec->grid = grid_for(wanted, true);
    spec->grows = true;
    spec->length = old.info.shape[0];
    flush(old.array);
    old.array = array_for(draft_->reopen(wanted.call, spec));
    old.spec = std::move(spec);
  }

  handle cache_;
  std::shared_ptr<dataset_draft> draft_;
  std::recursive_mutex lock_;
  bool is_in_call_ = false;
  std::map<std::string, variable> variables_;
  std::set<std::string> copied_as_bounds_;  // so that a loop may copy all variables in any order
};

template <class Work>
auto with_writer(const char* call, const handle& writer, const Work& work) {
  if (!writer) fail<error>(call, ": the writer was moved from");
  auto& state = static_cast<writer_state&>(*writer);
  state.refuse_if_inherited(call);
  return state.run(call, [&] { return work(state); });
}

}  // namespace

handle start_dataset(const char* call, const handle& cache, const std::filesystem::path& path,
                     const dataset_writer_options& options) {
  refuse_if_restricted(call, "create a file");
  return handle(new writer_state({call, path}, cache, options));
}

void set_dataset_attribute(const handle& writer, const std::string& name, const attribute& value) {
  const char* const call = "dataset_writer.set_attribute";
  with_writer(call, writer, [&](writer_state& state) { state.set_attribute(call, name, value); });
}

void copy_variable(const handle& writer, const handle& dataset, const std::string& name) {
  const char* const call = "dataset_writer.copy";
  with_writer(call, writer, [&](writer_state& state) { state.copy(call, dataset, name); });
}

selection create_variable(const handle& writer, const variable_request& wanted) {
  return with_writer(wanted.call, writer,
                     [&](writer_state& state) { return state.add(wanted, nullptr); });
}

void add_variable(const handle& writer, const variable_request& wanted,
                  const variable_filler& fill) {
  with_writer(wanted.call, writer, [&](writer_state& state) { state.add(wanted, fill); });
}

void append_to_variable(const handle& writer, const variable_request& wanted,
                        const variable_filler& fill) {
  with_writer(wanted.call, writer, [&](writer_state& state) { state.append(wanted, fill); });
}

void commit_dataset(const handle& writer) {
  const char* const call = "dataset_writer.commit";
  with_writer(call, writer, [&](writer_state& state) { state.commit(call); });
}

}  // namespace strata::inline STRATA_ABI::detail
