// The draft of a Zarr 3 group. A new group is built in a hidden directory, and renamed. After that,
// and in a group that is reopened, changed files are pending in a tree_update of the whole group.
#include <shared_mutex>

#include "../store/atomic_publish.hpp"
#include "../store/tree_update.hpp"
#include "../store/zarr/chunk_store.hpp"
#include "../store/zarr/metadata/create.hpp"
#include "../store/zarr/metadata/describe.hpp"
#include "../store/zarr/metadata/document.hpp"
#include "draft.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

json to_json(const attribute& written) {
  const attribute_data& given = internals::of(written);
  json list = json::array();
  for (const attribute_value& value : given.values) {
    const auto* const number = std::get_if<exact_number>(&value);
    if (number == nullptr) {
      const auto* const text = std::get_if<std::string>(&value);
      list.push_back(text != nullptr ? exact_string(*text) : json());
    } else if (!std::isfinite(*number)) {
      list.push_back(std::isnan(*number) ? "NaN" : *number > 0 ? "Infinity" : "-Infinity");
    } else {
      list.push_back(given.type.kind == 'f' ? json(static_cast<double>(*number))
                     : *number < 0          ? json(static_cast<std::int64_t>(*number))
                                            : json(static_cast<std::uint64_t>(*number)));
    }
  }
  return given.is_list ? list : list.empty() ? json() : list[0];
}

json document_for(const variable_spec& spec) {
  json document = version_3_metadata(spec.type, spec.grid, spec.compression, spec.shards);
  document["shape"] = spec.shape();
  json& names = document["dimension_names"] = json::array();
  for (const std::string& name : spec.dimensions) names.push_back(exact_string(name));
  json& attributes = document["attributes"];
  for (const auto& [name, value] : spec.attributes) attributes[name] = to_json(value);
  if (spec.type.kind == 'f') {
    document["fill_value"] = exact_string("NaN");
    attributes["_FillValue"] = "AAAAAAAA+H8=";  // NaN as xarray writes it: a double in base64
  } else if (attributes.contains("_FillValue")) {
    document["fill_value"] = attributes["_FillValue"];
  }
  return document;
}

class zarr_draft : public dataset_draft {
 public:
  zarr_draft(const file_name& target, const dataset_writer_options& options)
      : dataset_draft(target), root_(resolved(target)) {
    if (zarr_group_version(root_.parent_path()) != 0)
      refuse("is inside a Zarr store, but a data set must be a store of its own");
    undo_interrupted_swap(*this, root_);
    const bool reopens = options.append && path_exists(root_);
    if (!reopens) options.overwrite ? check_replaceable(*this, true) : refuse_existing(*this);
    const file_use use = reopens ? file_use::updating : file_use::creating;
    entry_ = open_path(*this, use);
    lock_ = {*this, group_file_in(root_), use};
    if (reopens) {
      read_group();
    } else {
      hidden_ = std::make_unique<draft_directory>(*this, options.overwrite);
      check(::mkdir(hidden_->path().c_str(), 0777) == 0);
    }
  }

  void check_supported(const char* call, const variable_spec& spec, index_t) const override {
    if (members_.contains(spec.name) && member(members_[spec.name], "node_type") == "group")
      file_name(call, path()).refuse("already has a group \"" + spec.name + '"');
  }

  void check_name(const char* call, const std::string& name) const override {
    if (name == "zarr.json" || name.starts_with("__"))
      file_name(call, path()).refuse("Zarr reserves the name \"" + name + '"');
  }

  void set_attribute(const std::string& name, const attribute& value) override {
    attributes_[name] = to_json(value);
  }

  store_ptr define(std::shared_ptr<const variable_spec> spec) override {
    members_[spec->name] = document_for(*spec);
    // Other MPI ranks find the variable by its metadata.
    if (hidden_) write_file(spec->name + "/zarr.json", text_for(members_[spec->name]));
    return store_for(std::move(spec));
  }

  std::vector<existing_variable> existing() const override { return existing_; }

  store_ptr reopen(const char* call, const std::shared_ptr<variable_spec>& spec) override {
    const zarr_metadata old = metadata_of(*spec);
    if (old.cf.is_packed() && spec->type.kind == 'f')
      file_name(call, path())
          .refuse("\"" + spec->name + "\" is packed, so reals cannot be appended to it");
    if (!std::ranges::is_sorted(old.axes))
      file_name(call, path())
          .refuse("\"" + spec->name + "\" is stored transposed, so it cannot grow");
    return store_for(spec);
  }

  bool commit() override {
    for (const auto& [name, spec] : specs_) {
      json& document = members_[name];
      const json shape = spec->shape();
      if (std::exchange(document["shape"], shape) != shape || has_changed(name))
        write_file(name + "/zarr.json", text_for(document));
    }
    write_file("zarr.json", text_for(version_3_group(attributes_, members_)));

    const std::unique_lock alone(commit_lock_);
    // The group's new metadata file is locked before any other process can see it.
    writer_lock next_lock(*this, latest("zarr.json"), file_use::updating);
    hidden_ ? publish() : commit_update();
    lock_ = std::move(next_lock);
    version_ = file_version::at(root_ / "zarr.json");
    keys_.clear();
    numbers_.clear();
    changed_.clear();
    update_->sync();
    unsynced_.sync();
    return true;
  }

  void release() override {
    entry_ = {};
    lock_ = {};
  }

  void remove_hidden_files() override {
    const std::unique_lock alone(commit_lock_);
    hidden_.reset();
    if (update_) start_update();
  }

 private:
  class variable_store : public zarr_chunk_store {
   public:
    variable_store(std::shared_ptr<zarr_draft> draft, const std::string& variable,
                   zarr_metadata metadata)
        : zarr_chunk_store({draft->call(), draft->path() / variable}, std::move(metadata), true),
          draft_(std::move(draft)),
          variable_(variable) {
      is_in_dataset = true;
    }

    void check_writable(const char* call) const override { draft_->check_writable(call); }
    void remove_hidden_files() override { draft_->remove_hidden_files(); }
    fs::path draft_path() const override {
      return draft_->hidden_ ? draft_->hidden_->path() / variable_ : fs::path();
    }

   private:
    std::unique_ptr<byte_source> open_chunk(const chunk_box& box) override {
      return draft_->open_file(variable_ + '/' + key_of(box));
    }
    void write_chunk(const chunk_box& box, byte_span bytes) override {
      draft_->write_file(variable_ + '/' + key_of(box), {bytes.data(), bytes.size()});
    }

    std::shared_ptr<zarr_draft> draft_;
    std::string variable_;
  };

  static fs::path group_file_in(const fs::path& group) {
    return group / (is_zarr3_node(group) ? "zarr.json" : ".zgroup");
  }

  std::string text_for(const json& document) const {
    std::string text = document_text(*this, document);
    if (std::ssize(text) > zarr_metadata_limit)
      refuse("would have more than 16 MiB of metadata, which is the limit");
    return text;
  }

  zarr_metadata metadata_of(const variable_spec& spec) const {
    return with_path_in_errors({call(), path() / spec.name}, "",
                               [&] { return parse_zarr3(text_for(members_[spec.name]), true); });
  }

  store_ptr store_for(std::shared_ptr<const variable_spec> spec) {
    zarr_metadata metadata = metadata_of(*spec);
    if (spec->grows) metadata.shape[0] = spec->grid.extent[0];
    auto made = std::make_unique<variable_store>(
        std::static_pointer_cast<zarr_draft>(shared_from_this()), spec->name, std::move(metadata));
    const std::scoped_lock hold(bookkeeping_lock_);
    changed_.insert(spec->name);
    specs_[spec->name] = std::move(spec);
    return made;
  }

  void read_group() {
    const zarr_tree tree(*this);
    const json group = tree.is_zipped() ? json() : read_document(*this, root_ / "zarr.json");
    if (member(group, "node_type") != "group")
      refuse("is not a group of Zarr version 3, so nothing can be appended to it");
    if (member(group, "attributes").is_object()) attributes_ = group["attributes"];
    version_ = file_version::at(root_ / "zarr.json");
    check(::access(root_.c_str(), W_OK) == 0);
    remove_abandoned_work({*this, root_, false});
    start_update();
    read_members(tree, "");
  }

  void read_members(const zarr_tree& tree, const fs::path& group) {
    for (const std::string& name : tree.members_of(group)) {
      json document = read_document(*this, root_ / group / name / "zarr.json");
      if (document.is_null()) continue;
      if (member(document, "node_type") == "group") {
        if (std::distance(group.begin(), group.end()) > zarr_nesting_limit)
          refuse("has groups nested more than 64 deep");
        read_members(tree, group / name);
        document["consolidated_metadata"] =
            version_3_group({}, json::object())["consolidated_metadata"];
      } else if (group.empty()) {
        existing_.push_back({name, describe_node(tree, name)});
      }
      members_[(group / name).string()] = std::move(document);
    }
  }

  void start_update() {
    update_.reset();  // the old one first removes its files
    update_ = std::make_unique<tree_update>(
        tree_layout{*this, root_, false}, [this](index_t number) { return keys_[number]; }, false);
  }

  void check_unchanged() const {
    if (update_) version_.check_unchanged(*this, file_version::at(root_ / "zarr.json"));
  }

  bool has_changed(const std::string& variable) {
    const std::scoped_lock hold(bookkeeping_lock_);
    return changed_.contains(variable);
  }

  /// The path of the newest file for a key, which need not exist.
  fs::path latest(const std::string& key) {
    const std::scoped_lock hold(bookkeeping_lock_);
    if (hidden_) return hidden_->path() / key;
    return numbers_.contains(key) && update_ ? update_->latest(numbers_[key]) : root_ / key;
  }

  std::unique_ptr<byte_source> open_file(const std::string& key) {
    const std::shared_lock beside_others(commit_lock_);
    check_unchanged();
    const fs::path place = latest(key);
    if (!path_exists(place) && errno == ENOENT) return nullptr;
    return std::make_unique<input_file>(call(), place);
  }

  void write_file(const std::string& key, std::string_view bytes) {
    const std::shared_lock beside_others(commit_lock_);
    const file_name name(call(), path().string() + ": cannot write " + key);
    std::unique_lock hold(bookkeeping_lock_);
    if (!hidden_ && !update_) name.refuse("the program is exiting");
    if (update_ && numbers_.try_emplace(key, std::ssize(keys_)).second) keys_.push_back(key);
    const fs::path place = update_ ? update_->begin_chunk(numbers_[key]) : hidden_->path() / key;
    hold.unlock();
    std::error_code problem;
    fs::create_directories(place.parent_path(), problem);
    if (problem) name.refuse(problem.message());
    const file out(name, place, O_WRONLY | O_CREAT | O_TRUNC);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given
    out.write(bytes.data(), 0, std::ssize(bytes));
    out.sync();
    hold.lock();
    changed_.insert(key.substr(0, key.find('/')));
    update_ ? update_->finish_chunk(numbers_[key]) : unsynced_.add_parents(hidden_->path(), key);
  }

  void publish() {
    unsynced_.sync();
    if (hidden_->may_replace()) check_replaceable({call(), root_}, true);
    // Lock the target again, since another program may have replaced it since the draft was begun.
    lock_ = {};
    lock_ = {*this, group_file_in(root_), file_use::creating};
    hidden_->publish();
    start_update();
    unsynced_.add_parents(root_.parent_path(), root_.filename());
    unsynced_.sync();
    hidden_.reset();
    remove_abandoned_work({*this, root_, false});
  }

  void commit_update() {
    check_unchanged();
    update_->commit();
  }

  fs::path root_;
  open_path entry_;
  writer_lock lock_;
  file_version version_;  // of the group's metadata, as it was last committed
  json attributes_ = json::object();
  json members_ = json::object();  // the metadata of each, by its path
  std::vector<existing_variable> existing_;
  std::map<std::string, std::shared_ptr<const variable_spec>> specs_;  // of those that have stores

  std::shared_mutex commit_lock_;            // reads and writes share it; a commit has it alone
  std::mutex bookkeeping_lock_;              // guards what follows, between commits
  std::unique_ptr<draft_directory> hidden_;  // until the first commit of a new group
  std::vector<std::string> keys_;            // of the pending files, by their numbers in `update_`
  std::map<std::string, index_t> numbers_;
  std::set<std::string> changed_;  // the variables with pending files
  std::unique_ptr<tree_update> update_;
  unsynced_directories unsynced_{*this};
};

}  // namespace

std::shared_ptr<dataset_draft> start_zarr_draft(const file_name& target,
                                                const dataset_writer_options& options) {
  return std::make_shared<zarr_draft>(target, options);
}

}  // namespace strata::inline STRATA_ABI::detail
