// Reads the files of a Zarr directory to find an array, and to decide whether it may be replaced.
#include "directory.hpp"

#include "../atomic_publish.hpp"
#include "group.hpp"
#include "metadata/create.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// Whether a path is one that may be in any directory without being the user's data.
bool is_clutter(const fs::path& path) {
  return is_hidden_work(path) || path.filename() == ".DS_Store";
}

/// Tells from the chunks of a version 2 array whether their keys are like 0.0 or like 0/0.
char separator_in_use(const zarr_tree& tree, const fs::path& array) {
  bool has_dots = false;
  bool has_directories = false;
  for (const std::string& name : tree.entries_in(array)) {
    if (name.starts_with('.') || name.find_first_not_of("0123456789.") != std::string::npos)
      continue;
    (name.find('.') != std::string::npos ? has_dots : has_directories) = true;
  }
  if (has_dots && has_directories)
    tree.name_of(array).refuse("has no dimension_separator, and chunks both like 0.0 and like 0/0");
  return has_directories ? '/' : '.';
}

zarr_metadata read_node(const zarr_tree& tree, const fs::path& node, bool wants_cf) {
  return with_path_in_errors(tree.name_of(node), "", [&] {
    if (tree.has(node / "zarr.json"))
      return parse_zarr3(tree.text_of(node / "zarr.json"), wants_cf);
    if (tree.has(node / ".zarray")) {
      zarr_metadata m = parse_zarr2(tree.text_of(node / ".zarray"),
                                    wants_cf ? tree.text_of(node / ".zattrs") : "");
      if (!m.states_separator && m.shape.size() > 1) m.separator = separator_in_use(tree, node);
      return m;
    }
    zarr_metadata group;
    group.is_group = true;
    return group;
  });
}

/// Whether a file or folder of this name is metadata, a chunk, a folder of chunks, or clutter.
bool belongs_to_array(const std::string& name) {
  return name == "zarr.json" || name == ".zarray" || name == ".zattrs" || name == "c" ||
         is_clutter(name) || name.ends_with(".partial") ||
         name.find_first_not_of("0123456789.", name.starts_with("c.") ? 2 : 0) == std::string::npos;
}

bool holds_no_data(const fs::path& directory) {
  std::error_code problem;
  fs::directory_iterator at(directory, problem);
  while (!problem && at != fs::directory_iterator() && is_clutter(at->path()))
    at.increment(problem);
  return !problem && at == fs::directory_iterator();
}

}  // namespace

std::string read_metadata_text(const file_name& name, const fs::path& path) {
  if (!path_exists(path)) return {};
  const input_file in(name.call(), path);
  return read_metadata_text(in, in);
}

std::string read_metadata_text(const file_name& name, const byte_source& in) {
  if (in.size() > zarr_metadata_limit)
    name.refuse("has " + std::to_string(in.size()) +
                " bytes, but the limit for metadata is 16 MiB");
  std::string text(in.size(), '\0');
  in.read(text.data(), 0, in.size());
  return text;
}

fs::path find_array_node(const zarr_tree& tree, const std::string& variable,
                         const std::function<bool(const fs::path&)>& is_group) {
  if (!tree.is_node("")) tree.refuse("is not a Zarr array: it has no zarr.json or .zarray");
  fs::path node;
  bool names_group = is_group(node);
  if (!variable.empty()) {
    if (!names_group) refuse_variable(tree, {.variable = variable});
    node = fs::path(variable).relative_path();
    if (std::ranges::count(node, "..") > 0 ||
        std::any_of(node.begin(), node.end(), is_hidden_work) || !tree.is_node(node))
      tree.refuse("has no variable \"" + variable + "\"; it holds " +
                  listed_names(tree.members_of("")));
    names_group = is_group(node);
  }
  if (names_group)
    tree.name_of(node).refuse("is a Zarr group; {.variable = ...} picks from " +
                              listed_names(tree.members_of(node)));
  return node;
}

zarr_array find_zarr_array(const zarr_tree& tree, const load_options& options) {
  zarr_array found;
  found.node = find_array_node(tree, options.variable, [&](const fs::path& node) {
    found.metadata = read_node(tree, node, options.decode_cf != false);
    return found.metadata.is_group;
  });
  return found;
}

void make_missing_groups(const file_name& array) {
  const fs::path parent = resolved(array).parent_path();
  if (path_exists(parent) && !holds_no_data(parent)) return;
  if (suffix_of(parent) != ".zarr") {
    const bool is_in_store = std::any_of(parent.begin(), parent.end(), [](const fs::path& name) {
      return suffix_of(name) == ".zarr";
    });
    if (!is_in_store || path_exists(parent)) return;
    make_missing_groups({array.call(), parent});
    if (!is_zarr3_node(parent.parent_path())) return;
  }
  // Another process may make the group at the same time, and then one of the two renames fails.
  const draft_directory draft({array.call(), parent}, true);
  array.check(::mkdir(draft.path().c_str(), 0777) == 0);
  write_document(array, draft.path() / "zarr.json",
                 version_3_group(json::object(), json::object()));
  sync_directory(array, draft.path());
  consolidated_groups above(array, parent, draft.path());
  if (::rename(draft.path().c_str(), parent.c_str()) != 0)
    return array.check(errno == ENOTEMPTY || errno == EEXIST);
  above.note_replacement();
  sync_directory(array, parent.parent_path());
  above.finish();
}

void check_replaceable(const file_name& name, bool may_be_group) {
  const fs::path& path = name.path();
  std::error_code problem;
  const fs::file_status status = fs::status(path, problem);
  if (!fs::exists(status) || (fs::is_directory(status) && holds_no_data(path))) return;
  // Only the node's type is read, so an array that Strata cannot open can still be replaced.
  const auto is_zarr3_array = [&] {
    return member(parse_json(read_metadata_text(name, path / "zarr.json")), "node_type") == "array";
  };
  const bool is_array = is_zarr3_node(path) ? with_path_in_errors(name, "", is_zarr3_array)
                                            : path_exists(path / ".zarray");
  const std::string kind = may_be_group ? "Zarr store" : "Zarr array";
  if (!is_array && !(may_be_group && zarr_group_version(path) != 0))
    name.refuse("exists and is not a " + kind + ", so it is not replaced");
  name.check(::access(path.c_str(), W_OK) == 0);
  for (fs::recursive_directory_iterator at(path, problem), end; !problem && at != end;
       at.increment(problem)) {
    if (is_hidden_work(at->path())) at.disable_recursion_pending();
    const fs::path entry = at->path().filename();
    const bool belongs_to_group = may_be_group && (entry == ".zgroup" || entry == ".zmetadata" ||
                                                   zarr_group_version(at->path()) != 0 ||
                                                   path_exists(at->path() / ".zarray"));
    if (belongs_to_array(entry) || belongs_to_group) continue;
    name.refuse("holds " + at->path().lexically_relative(path).string() +
                ", which is no part of a " + kind + ", so it is not replaced");
  }
  if (problem) name.refuse(problem.message());
}

}  // namespace strata::inline STRATA_ABI::detail
