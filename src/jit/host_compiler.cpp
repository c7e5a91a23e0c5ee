// Runs the machine's C++ compiler, without a shell, to make a shared library, and loads that
// library.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <fstream>
#include <mutex>
#include <sstream>

#include "files.hpp"
#include "includes.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

using string_list = std::vector<std::string>;

/// A file with no name, in memory.
class memory_file : public file {
 public:
  explicit memory_file(const char* call) : file(call, "a file in memory") {
    descriptor_ = ::memfd_create("strata-jit", MFD_CLOEXEC);
    check(descriptor_ >= 0);
  }

  int descriptor() const { return descriptor_; }
  struct stat status() const {
    struct stat own{};
    check(::fstat(descriptor_, &own) == 0);
    return own;
  }
};

/// A directory for one compilation, which the destructor removes.
class temp_directory : non_copyable {
 public:
  explicit temp_directory(const char* call) : call_(call) {
    const std::string base = environment("TMPDIR");
    std::string pattern = std::filesystem::absolute(base.empty() ? "/tmp" : base) / "strata-XXXXXX";
    const file_name wanted(call, pattern);
    wanted.check(::mkdtemp(pattern.data()) != nullptr);
    path = pattern;
  }
  ~temp_directory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  void put(const std::filesystem::path& name, const std::string& text) const {
    std::error_code ignored;
    std::filesystem::create_directories((path / name).parent_path(), ignored);
    std::ofstream out(path / name, std::ios::binary);
    file_name(call_, path / name).check(static_cast<bool>(out << text << std::flush));
  }

  std::filesystem::path path;

 private:
  const char* call_;
};

struct program_result {
  bool succeeded;
  std::string output;
};

/// Runs a command and waits for it. The output holds both stdout and stderr.
program_result run_program(const char* call, string_list command) {
  const memory_file output(call);
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int problem =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (problem != 0)
    throw_compile_error(
        call, "cannot start " + command[0] + ": " + std::generic_category().message(problem));
  int status = 0;  // stays 0 if the program ignores SIGCHLD, since waitpid then fails
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string text(output.status().st_size, '\0');
  output.read(text.data(), 0, std::ssize(text));
  if (WIFSIGNALED(status))
    text += command[0] + " was ended by signal " + std::to_string(WTERMSIG(status));
  return {status == 0, text};
}

/// The path of a program as a shell would find it, or an empty string.
std::string find_program(const std::string& name) {
  const auto runs = [](const std::string& path) {
    std::error_code ignored;
    return ::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
  };
  if (name.find('/') != std::string::npos) return runs(name) ? name : "";
  std::istringstream places(environment("PATH"));
  for (std::string dir; std::getline(places, dir, ':');) {
    if (const std::string path = (dir.empty() ? "." : dir) + "/" + name; runs(path)) return path;
  }
  return "";
}

/// The prerequisites of the make rule that the compiler's -MD wrote.
string_list prerequisites_in(const std::string& rule) {
  string_list names(1);
  for (std::size_t k = rule.find(": ") + 2; k < rule.size(); ++k) {
    const char next = rule[k + 1];
    if ((rule[k] == '\\' && (next == ' ' || next == '#')) || (rule[k] == '$' && next == '$')) {
      names.back() += rule[++k];
    } else if (rule[k] != ' ' && rule[k] != '\n' && (rule[k] != '\\' || next != '\n')) {
      names.back() += rule[k];
    } else if (!names.back().empty()) {
      names.emplace_back();
    }
  }
  std::erase(names, "");
  return names;
}

class host_compiler : public compiler {
 public:
  /// As in make, CXX may have arguments after the program's name.
  explicit host_compiler(const char* call) {
    const std::string given = environment("CXX");
    std::istringstream in(given);
    for (std::string word; in >> word;) command_.push_back(word);
    if (command_.size() > 1 && !find_program(given).empty()) command_ = {given};
    const std::string name = command_.empty() ? command_.emplace_back("c++") : command_[0];
    command_[0] = find_program(name);
    if (command_[0].empty())
      throw_compile_error(call, "the C++ compiler \"" + name + "\" was not found; CXX names it");
  }

  std::string identity(const source_unit& unit) const override {
    std::string all;
    for (const std::string& word : command_)
      all += word + "\n" + file_signature(find_program(word)) + "\n";
    all += version(unit.call, all);
    for (const auto& dir : system_dirs()) all += dir.string() + "\n";
    // Machines that share a home directory may differ in what "native" means.
    const auto is_native = [](const std::string& flag) { return flag.ends_with("=native"); };
    if (std::ranges::any_of(unit.options.flags, is_native) ||
        std::ranges::any_of(command_, is_native)) {
      std::ifstream info("/proc/cpuinfo");
      for (std::string line; std::getline(info, line) && !line.empty();) {
        if (line.starts_with("flags") || line.starts_with("Features")) all += line;
      }
    }
    return all;
  }

  std::vector<std::filesystem::path> system_dirs() const override {
    string_list flags = command_;
    for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
      const std::string given = environment(name);
      std::istringstream places(given.empty() ? given : given + ":");
      for (std::string dir; std::getline(places, dir, ':');) flags.insert(flags.end(), {"-I", dir});
    }
    return search_dirs_in(flags);
  }

  compiled_code compile(const source_unit& unit) const override {
    const temp_directory here(unit.call);
    const std::filesystem::path sources = here.path / "source";
    for (const auto& [name, text] : unit.options.headers) here.put(sources / name, text);
    here.put(sources / unit.name, std::string(unit.prelude) + unit.text);
    string_list command = command_;
    command.insert(command.end(), {"-std=c++20", "-O3", "-ffp-contract=off", "-shared", "-fPIC",
                                   "-fvisibility=hidden", "-Werror=return-type", "-Wfatal-errors",
                                   "-MD", "-MT", "code", "-MF", here.path / "rule", "-o",
                                   here.path / "code", "-I" + sources.string()});
    for (const auto& dir : unit.options.include_dirs) command.push_back("-I" + dir.string());
#ifdef STRATA_CUDA_HEADERS
    command.emplace_back("-idirafter" STRATA_CUDA_HEADERS);
#endif
    command.insert(command.end(), {"-x", "c++", sources / unit.name, "-x", "none"});
    command.insert(command.end(), unit.options.flags.begin(), unit.options.flags.end());

    auto [succeeded, log] = run_program(unit.call, command);
    std::optional<std::string> code = read_if_present(here.path / "code");
    if (!succeeded || !code)
      throw_compile_error(
          unit.call, command[0] + " failed:\n" + without_directory(sources.string() + "/", log));
    compiled_code made{std::move(*code), {}, {}, true};
    for (const std::string& name :
         prerequisites_in(read_if_present(here.path / "rule").value_or(": "))) {
      if (!name.starts_with(sources.string()))
        made.files[std::filesystem::absolute(name)] = digest_of_file(name);
    }
    return made;
  }

 private:
  /// The output of --version. The program's file alone does not identify the compiler, since it may
  /// be a wrapper such as ccache.
  std::string version(const char* call, const std::string& signatures) const {
    struct answers {
      std::mutex lock;
      std::map<std::string, std::string> of;
    };
    auto& known = per_process<answers>();
    const std::scoped_lock hold(known.lock);
    std::string& answer = known.of[signatures];
    string_list command = command_;
    command.emplace_back("--version");
    if (answer.empty()) answer = run_program(call, command).output;
    return answer;
  }

  string_list command_;
};

}  // namespace

std::unique_ptr<compiler> find_host_compiler(const char* call) {
  return std::make_unique<host_compiler>(call);
}

const void* load_on_host(const char* call, const std::string& library, const char* symbol) {
  // Load from memory, since temporary directories are often mounted noexec.
  const memory_file image(call);
  image.write(library.data(), 0, std::ssize(library));
  // dlopen returns an earlier library if the path is the same, and descriptors are reused. So make
  // the path unique: spell the bits of the inode with "/." and "//.", which lead nowhere else.
  std::string name = "/proc/self/fd";
  for (auto bits = image.status().st_ino; bits != 0; bits /= 2)
    name += bits % 2 != 0 ? "/." : "//.";
  name.append("/").append(std::to_string(image.descriptor()));
  void* const loaded = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* const found = loaded != nullptr ? ::dlsym(loaded, symbol) : nullptr;
  if (found != nullptr) return found;
  const std::string cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe): it is for each thread
  throw_compile_error(call, "cannot load the compiled code" +
                                cause.substr(cause.starts_with(name) ? name.size() : 0));
}

}  // namespace strata::inline STRATA_ABI::detail
