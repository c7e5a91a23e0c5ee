// Reads the files of a Zarr directory to find an array, and to decide whether it may be replaced.
#include "directory.hpp"

#include <set>

#include "json.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// Whether a path is a Strata writer's hidden work, either in progress or left by a killed process.
bool is_hidden_work(const fs::path& path) {
  return path.filename().native().starts_with(".strata-");
}

/// Whether a path is one that may be in any directory without being the user's data.
bool is_clutter(const fs::path& path) {
  return is_hidden_work(path) || path.filename() == ".DS_Store";
}

/// Tells from the chunks of a version 2 array whether their keys are like 0.0 or like 0/0.
char separator_in_use(const file_name& array) {
  bool has_dots = false;
  bool has_directories = false;
  std::error_code problem;
  for (fs::directory_iterator at(array.path(), problem), end; !problem && at != end;
       at.increment(problem)) {
    const std::string name = at->path().filename();
    if (name[0] == '.' || name.find_first_not_of("0123456789.") != std::string::npos) continue;
    (name.find('.') != std::string::npos ? has_dots : has_directories) = true;
  }
  if (problem)
    array.refuse("has no dimension_separator, and cannot be listed: " + problem.message());
  if (has_dots && has_directories)
    array.refuse("has no dimension_separator, and chunks both like 0.0 and like 0/0");
  return has_directories ? '/' : '.';
}

/// Reads the metadata of a *node*, which is Zarr's word for an array or a group.
zarr_metadata read_node(const file_name& name, bool wants_cf) {
  const fs::path& path = name.path();
  struct stat status{};
  name.check(::stat(path.c_str(), &status) == 0);
  if (!S_ISDIR(status.st_mode)) name.refuse("is not a directory, as a Zarr array is");
  name.check(::access(path.c_str(), X_OK) == 0);
  return with_path_in_errors(name, "", [&] {
    if (is_zarr3_node(path))
      return parse_zarr3(read_metadata_text(name, path / "zarr.json"), wants_cf);
    if (path_exists(path / ".zarray")) {
      zarr_metadata m = parse_zarr2(read_metadata_text(name, path / ".zarray"),
                                    wants_cf ? read_metadata_text(name, path / ".zattrs") : "");
      if (!m.states_separator && m.shape.size() > 1) m.separator = separator_in_use(name);
      return m;
    }
    if (!path_exists(path / ".zgroup"))
      name.refuse("is not a Zarr array: it has no zarr.json or .zarray");
    zarr_metadata group;
    group.is_group = true;
    return group;
  });
}

bool is_node(const fs::path& path) {
  return zarr_group_version(path) != 0 || path_exists(path / ".zarray");
}

/// The names of a group's members, for a message.
std::string members_of(const fs::path& group) {
  std::set<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(group, ignored)) {
    if (!is_hidden_work(entry.path()) && is_node(entry.path()))
      names.insert(entry.path().filename());
  }
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text.empty() ? "nothing" : text.substr(0, 400);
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
  if (in.size() > zarr_metadata_limit)
    in.refuse("has " + std::to_string(in.size()) + " bytes, but the limit for metadata is 16 MiB");
  std::string text(in.size(), '\0');
  in.read(text.data(), 0, in.size());
  return text;
}

zarr_array find_zarr_array(const open_request& request) {
  const std::string& variable = request.options.variable;
  zarr_array found{request, read_node(request, request.options.decode_cf != false)};
  if (!variable.empty()) {
    if (!found.metadata.is_group) refuse_variable(request, request.options);
    const fs::path inside = fs::path(variable).relative_path();
    if (std::ranges::count(inside, "..") > 0 ||
        std::any_of(inside.begin(), inside.end(), is_hidden_work) ||
        !is_node(request.path() / inside))
      request.refuse("has no variable \"" + variable + "\"; it holds " +
                     members_of(request.path()));
    found.name = {request.call(), request.path() / inside};
    found.metadata = read_node(found.name, request.options.decode_cf != false);
  }
  if (found.metadata.is_group) {
    found.name.refuse("is a Zarr group; {.variable = ...} picks from " +
                      members_of(found.name.path()));
  }
  return found;
}

void check_replaceable(const file_name& name) {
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
  if (!is_array) name.refuse("exists and is not a Zarr array, so it is not replaced");
  name.check(::access(path.c_str(), W_OK) == 0);
  for (fs::recursive_directory_iterator at(path, problem), end; !problem && at != end;
       at.increment(problem)) {
    if (is_hidden_work(at->path())) at.disable_recursion_pending();
    if (belongs_to_array(at->path().filename())) continue;
    name.refuse("holds " + at->path().lexically_relative(path).string() +
                ", which is no part of a Zarr array, so it is not replaced");
  }
  if (problem) name.refuse(problem.message());
}

}  // namespace strata::inline STRATA_ABI::detail
