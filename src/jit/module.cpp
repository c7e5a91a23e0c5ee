// The work of jit::module: compiles or reads its code, finds its kernels and variables, and checks
// and makes launches.
#include <cxxabi.h>
#include <elf.h>

#include <atomic>
#include <strata/runtime/device/module_loader.hpp>
#include <strata/runtime/memory/raw_alloc.hpp>
#include <strata/runtime/stream/sync.hpp>

#include "compiler.hpp"
#include "files.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

struct module_state : ref_counted {
  void load([[maybe_unused]] const char* call, [[maybe_unused]] const std::string& image) {
#ifdef STRATA_CUDA
    if (!gpu_in_use()) return;
    code = std::make_unique<loaded_code>();
    if (const std::string problem = code->load(call, image); !problem.empty())
      throw_compile_error(call, "the GPU refuses the code: " + problem);
    // CUDA reads PTX only as far as its kernels need, so it passes any text that has none.
    if (!unit && code->kernels.empty())
      throw_compile_error(call, "the GPU refuses the code: it finds no kernel in it");
#endif
  }

  std::optional<source_unit> unit;

#ifdef STRATA_CUDA
  /// Waits for the kernels before it unloads them. Where waiting is forbidden or fails, the code
  /// stays loaded.
  ~module_state() override {
    try {
      if (!code) return;
      refuse_if_restricted("jit::module", "wait");
      const device_scope there("jit::module", device);
      wait_until_idle("jit::module", nullptr);
    } catch (const std::exception&) {
      [[maybe_unused]] const loaded_code* const kept = code.release();
    }
  }

  std::unique_ptr<loaded_code> code;
  int device = current_device();
  mutable std::atomic<bool> is_kept = false;
#endif
};

const module_state& module_of(const handle& h) { return static_cast<const module_state&>(*h); }

handle module_from_source(const char* call, std::string name, std::string source,
                          jit::options options) {
  if (source.starts_with("\xEF\xBB\xBF")) source.erase(0, 3);
  if (source.find('\0') != std::string::npos)
    throw_compile_error(call, name + " has a zero byte; sources must be UTF-8");
  const ref_ptr<module_state> made(new module_state);
  const source_unit& unit =
      made->unit.emplace(source_unit{call,
                                     std::move(name),
                                     {},
                                     "#include \"preamble\"\n#line 1\n" + std::move(source) + "\n",
                                     normalized_options(call, std::move(options))});
  made->load(call, compile_cached(*find_nvrtc(call), unit)->code);
  return handle(made.get());
}

/// Throws io_error for a truncated or foreign file. CUDA is not told the size of a cubin, and would
/// read beyond its end.
void check_cubin(const input_file& in, const std::string& bytes) {
  const auto holds = [&](std::uint64_t offset, std::uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset) in.refuse("is truncated");
  };
  if (!bytes.starts_with(ELFMAG)) in.refuse("is not a cubin");
  Elf64_Ehdr header{};
  holds(0, sizeof header);
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.e_machine != EM_CUDA) in.refuse("is not a cubin");
  holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  holds(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (std::size_t k = 0; k != header.e_shnum; ++k) {
    Elf64_Shdr section{};
    std::memcpy(&section, bytes.data() + header.e_shoff + k * sizeof section, sizeof section);
    if (section.sh_type == SHT_PROGBITS) holds(section.sh_offset, section.sh_size);
  }
}

#ifdef STRATA_CUDA

const loaded_code& code_on_gpu(const char* call, const handle& h) {
  if (!module_of(h).code)
    fail<device_error>(call, ": a module's code needs a GPU, and none is in use");
  return *module_of(h).code;
}

/// Keeps a module loaded for ever. A graph that has recorded its kernel may outlive it.
void keep_loaded(const handle& h) {
  if (!module_of(h).is_kept.exchange(true)) h->ref_count.add(1);
}

/// A kernel's name as the source spells it, without its return type and parameters.
std::string plain_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!full) return symbol;
  std::string name = full.get();
  for (int depth = 1; name.pop_back(), !name.empty() && depth > 0;)
    depth += name.back() == ')' ? 1 : name.back() == '(' ? -1 : 0;
  return name.substr(name.starts_with("void ") ? 5 : 0);
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// The symbol of a variable, which is mangled only if the variable is in a namespace.
std::string symbol_of_object(const std::string& name) {
  if (name.find("::") == std::string::npos) return name;
  std::string symbol = "_ZN";
  for (std::size_t at = 0, end = 0; end != name.size(); at = end + 2) {
    end = lesser(name.find("::", at), name.size());
    symbol += std::to_string(end - at) + name.substr(at, end - at);
  }
  return symbol + "E";
}

#endif

}  // namespace

handle compile_module(std::string source, jit::options options) {
  return module_from_source("jit::module", "source", std::move(source), std::move(options));
}

handle load_module(const std::filesystem::path& path, jit::options options) {
  const char* const call = "jit::module::load";
  const std::filesystem::path kind = path.extension();
  if (kind != ".cu" && kind != ".ptx" && kind != ".cubin")
    file_name(call, path).refuse("must end in .cu, .ptx or .cubin");
  const input_file in(call, path);
  std::string bytes = read_text(in);
  if (kind == ".cu") {
    options.include_dirs.insert(options.include_dirs.begin(), path.parent_path());
    return module_from_source(call, path.filename(), std::move(bytes), std::move(options));
  }
  if (kind == ".cubin") check_cubin(in, bytes);
  if (kind == ".ptx" && bytes.find(".version") == std::string::npos) in.refuse("is not PTX");
  const ref_ptr<module_state> made(new module_state);
  made->load(call, bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  return handle(made.get());
}

index_t evaluate(const char* call, const handle& code, const std::string& expression) {
  const std::optional<source_unit>& own = module_of(code).unit;
  if (!own) fail<error>(call, ": a module from a .ptx or .cubin file has no types");
  // Read the value from the mangled name of a template instance, so that no GPU is needed.
  source_unit unit = *own;
  unit.call = call;
  unit.text +=
      "template <unsigned long> __global__ void strata_value() {}\n#line 1 \"question\"\n"
      "static constexpr unsigned long strata_answer = " +
      expression + ";\n";
  unit.expression = "strata_value<strata_answer>";
  const std::string symbol = compile_cached(*find_nvrtc(call), unit)->symbol;
  return std::stol(symbol.substr(symbol.rfind("Lm") + 2));
}

#ifdef STRATA_CUDA

void set_constant(const handle& code, const std::string& name, const void* from, index_t bytes) {
  const char* const call = "jit::module::set_constant";
  refuse_if_restricted(call, "set a constant");
  const auto [address, size] = code_on_gpu(call, code).object(call, symbol_of_object(name));
  if (address == nullptr) fail<error>(call, ": there is no object \"", name.c_str(), "\"");
  if (size != bytes)
    fail<error>(call, ": ", name.c_str(), " has ", size, " bytes, but the value has ", bytes);
  // CUDA has read pageable memory by the time that the call returns, but `from` may be pinned. So
  // copy it first.
  const std::vector<char> own(static_cast<const char*>(from),
                              static_cast<const char*>(from) + bytes);
  queue_copy(call, address, own.data(), bytes);
}

kernel_record find_kernel(const handle& code, const std::string& name) {
  const char* const call = "jit::module::kernel";
  std::vector<const loaded_kernel*> found;
  std::string known;
  for (const loaded_kernel& k : code_on_gpu(call, code).kernels) {
    if (k.symbol == name || without_spaces(plain_name(k.symbol)) == without_spaces(name))
      found.push_back(&k);
    known += (known.empty() ? "" : ", ") + plain_name(k.symbol);
  }
  if (found.empty()) {
    throw error(call + (": there is no kernel \"" + name + "\"; the module has ") +
                (known.empty() ? "none" : known));
  }
  if (found.size() > 1) {
    throw error(call + (": \"" + name + "\" is overloaded; give a symbol, such as ") +
                found[0]->symbol + " or " + found[1]->symbol);
  }
  return {code, name, found[0]->native, parameter_sizes(call, found[0]->native)};
}

void launch(const kernel_record& kernel, const jit::launch_options& how,
            std::span<const index_t> sizes, void** arguments) {
  const char* const call = "jit::kernel::launch";
  const char* const name = kernel.name.c_str();
  const std::vector<index_t>& wanted = kernel.parameter_sizes;
  if (!kernel.code) fail<error>(call, ": the kernel was moved from");
  if (sizes.size() != wanted.size()) {
    fail<error>(call, ": ", name, " has ", std::ssize(wanted), " parameters, but got ",
                std::ssize(sizes), " arguments");
  }
  for (int k = 0; k != std::ssize(sizes); ++k) {
    if (sizes[k] == wanted[k]) continue;
    fail<error>(call, ": parameter ", k + 1, " of ", name, " has ", wanted[k],
                " bytes, but its argument has ", sizes[k]);
  }
  const coords<3> grid(how.grid.x, how.grid.y, how.grid.z);
  const coords<3> thread_block(how.block.x, how.block.y, how.block.z);
  const auto within = [](const coords<3>& extents, index_t least, coords<3> most) {
    return std::ranges::equal(extents, most,
                              [&](index_t n, index_t limit) { return n >= least && n <= limit; });
  };
  const coords<3> largest_grid(0x7fffffff, 0xffff, 0xffff);
  if (!within(grid, 0, largest_grid))
    fail<device_error>(call, ": the grid is ", grid, ", but must be from zero to ", largest_grid);
  const int most = prepare_thread_blocks(call, kernel.native, how.shared_bytes.value_or(0));
  if (!within(thread_block, 1, {most, most, 64}) ||
      thread_block[0] * thread_block[1] * thread_block[2] > most)
    fail<device_error>(call, ": the block is ", thread_block, ", but ", name, " takes 1 to ", most,
                       " threads, at most 64 deep");
  if (grid[0] * grid[1] * grid[2] == 0) return;
  const auto native = [](const coords<3>& c) {
    return dim3(static_cast<unsigned>(c[0]), static_cast<unsigned>(c[1]),
                static_cast<unsigned>(c[2]));
  };
  if (this_thread.graph != nullptr) keep_loaded(kernel.code);
  launch_loaded(call, kernel.native, native(grid), native(thread_block),
                how.shared_bytes.value_or(0), gpu_stream(), arguments);
}

int suggest_block(const kernel_record& kernel, index_t shared_bytes) {
  const char* const call = "jit::kernel::suggested_block_size";
  constexpr int warp = warp_threads;
  int best = prepare_thread_blocks(call, kernel.native, shared_bytes);
  int most_resident = 0;
  for (int threads = best; threads > 0; threads = (threads - 1) / warp * warp) {
    const int resident =
        threads * resident_thread_blocks(call, kernel.native, threads, shared_bytes);
    if (resident > most_resident) best = threads;
    most_resident = greater(most_resident, resident);
  }
  return best;
}

#else

// Without CUDA, find_nvrtc throws. So no kernel can be found, and none can be launched.

void set_constant(const handle&, const std::string&, const void*, index_t) {
  find_nvrtc("jit::module::set_constant");
}
kernel_record find_kernel(const handle&, const std::string&) {
  find_nvrtc("jit::module::kernel");
  return {};
}
void launch(const kernel_record&, const jit::launch_options&, std::span<const index_t>, void**) {}
int suggest_block(const kernel_record&, index_t) { return 0; }

#endif

}  // namespace strata::inline STRATA_ABI::detail
