// Compiles CUDA source with NVRTC. The library is opened with dlopen at first use, so programs that
// compile nothing do not need it.
#include "compiler.hpp"

#ifdef STRATA_CUDA
#include <dlfcn.h>
#include <nvrtc.h>

#include <strata/runtime/device/module_loader.hpp>

#include "files.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_CUDA
namespace {

struct nvrtc_library {
  /// Opens STRATA_NVRTC if that is set. Otherwise it tries the loader's paths, and then the toolkit
  /// that Strata was built with.
  explicit nvrtc_library(const char* call) {
    const std::string name = "libnvrtc.so." + std::to_string(CUDART_VERSION / 1000);
    std::vector<std::string> places{name, STRATA_CUDA_HEADERS "/../lib/" + name};
    if (const std::string given = environment("STRATA_NVRTC"); !given.empty()) places = {given};
    std::string causes;
    for (const std::string& place : places) {
      if (native == nullptr) native = ::dlopen(place.c_str(), RTLD_LAZY | RTLD_LOCAL);
      if (native == nullptr)
        causes += "\n" + std::string(::dlerror());  // NOLINT(concurrency-mt-unsafe)
    }
    Dl_info where{};
    if (native == nullptr || ::dladdr(::dlsym(native, "nvrtcVersion"), &where) == 0) {
      throw_compile_error(call, "NVRTC was not found; put " + name +
                                    " on the library path, or its path in STRATA_NVRTC" + causes);
    }
    path = std::filesystem::canonical(where.dli_fname);
  }

  void* native = nullptr;
  std::filesystem::path path;
};

#define STRATA_NVRTC(name) \
  reinterpret_cast<decltype(&nvrtc##name)>(::dlsym(library_.native, "nvrtc" #name))

class nvrtc : public compiler {
 public:
  explicit nvrtc(const nvrtc_library& library) : library_(library) {}

  std::string identity(const source_unit& unit) const override {
    std::string all = file_signature(library_.path) + "\n" + version();
    for (const std::string& flag : flags_for(unit)) all += "\n" + flag;
    return all;
  }

  /// The headers of the toolkit that NVRTC came from, or else of the one that Strata was built
  /// with.
  std::vector<std::filesystem::path> system_dirs() const override {
    std::filesystem::path dir = library_.path.parent_path().parent_path() / "include";
    if (!std::filesystem::exists(dir / "cuda_fp16.h")) dir = STRATA_CUDA_HEADERS;
    return {dir, dir / "cccl"};
  }

  compiled_code compile(const source_unit& unit) const override {
    // NVRTC opens its builtins by bare name, which fails outside the loader's paths unless they are
    // already loaded.
    ::dlopen((library_.path.parent_path() / ("libnvrtc-builtins.so." + version())).c_str(),
             RTLD_LAZY);

    // NVRTC looks for headers beside the file that includes them, which for a bare name would be in
    // the working directory. So the texts are named as if in a directory that does not exist.
    const std::string nowhere = "/strata-in-memory/";
    std::vector<std::string> names;
    std::vector<std::string> texts;
    for (const auto& [name, text] : unit.options.headers) {
      names.insert(names.end(), {nowhere + name, name});
      texts.insert(texts.end(),
                   {text, std::string("#include \"").append(nowhere + name).append("\"\n")});
    }
    const std::vector<std::string> flags = flags_for(unit);
    const auto pointers = [](const std::vector<std::string>& all) {
      std::vector<const char*> each(all.size());
      std::ranges::transform(all, each.begin(), [](const auto& one) { return one.c_str(); });
      return each;
    };

    nvrtcProgram program = nullptr;
    const auto destroy = [this](nvrtcProgram* p) { STRATA_NVRTC(DestroyProgram)(p); };
    const std::unique_ptr<nvrtcProgram, decltype(destroy)> guard(&program, destroy);
    const auto output = [&](auto find_size, auto fetch) {
      std::size_t size = 0;
      find_size(program, &size);
      std::string bytes(size, '\0');
      if (size > 0) fetch(program, bytes.data());
      return bytes;
    };
    const auto check = [&](nvrtcResult result) {
      if (result == NVRTC_SUCCESS) return;
      const std::string log = output(STRATA_NVRTC(GetProgramLogSize), STRATA_NVRTC(GetProgramLog));
      throw_compile_error(unit.call, std::string("NVRTC failed with ") +
                                         STRATA_NVRTC(GetErrorString)(result) + ":\n" +
                                         without_directory(nowhere, log).c_str());
    };
    check(STRATA_NVRTC(CreateProgram)(&program, (std::string(unit.prelude) + unit.text).c_str(),
                                      (nowhere + unit.name).c_str(), static_cast<int>(names.size()),
                                      pointers(texts).data(), pointers(names).data()));
    if (!unit.expression.empty())
      check(STRATA_NVRTC(AddNameExpression)(program, unit.expression.c_str()));
    check(STRATA_NVRTC(CompileProgram)(program, static_cast<int>(flags.size()),
                                       pointers(flags).data()));

    const char* symbol = "";
    if (!unit.expression.empty())
      check(STRATA_NVRTC(GetLoweredName)(program, unit.expression.c_str(), &symbol));
    std::string code = output(STRATA_NVRTC(GetCUBINSize), STRATA_NVRTC(GetCUBIN));
    // For a virtual architecture there is only PTX.
    if (code.empty()) code = output(STRATA_NVRTC(GetPTXSize), STRATA_NVRTC(GetPTX));
    return {std::move(code), symbol, {}};
  }

 private:
  std::string version() const {
    int major = 0;
    int minor = 0;
    STRATA_NVRTC(Version)(&major, &minor);
    return std::to_string(major) + "." + std::to_string(minor);
  }

  std::vector<int> known_architectures() const {
    int count = 0;
    STRATA_NVRTC(GetNumSupportedArchs)(&count);
    std::vector<int> all(count);
    STRATA_NVRTC(GetSupportedArchs)(all.data());
    return all;
  }

  std::vector<std::string> flags_for(const source_unit& unit) const {
    std::vector<std::string> flags = unit.options.flags;
    const auto lacks = [&](const char* one, const char* other) {
      return std::ranges::none_of(unit.options.flags, [&](const std::string& flag) {
        return flag.starts_with(one) || flag.starts_with(other);
      });
    };
    if (lacks("-std", "--std")) flags.emplace_back("-std=c++20");
    if (lacks("-default-device", "--device-as-default")) flags.emplace_back("-default-device");
    if (lacks("-arch", "--gpu-architecture")) {
      constexpr int without_gpu = 80;
      const int card = gpu_in_use() ? compute_capability(unit.call) : without_gpu;
      flags.push_back(architecture_flag(card, known_architectures()));
    }
    for (const auto& dir : unit.options.include_dirs)
      flags.push_back("--include-path=" + dir.string());
    for (const auto& dir : system_dirs()) flags.push_back("--include-path=" + dir.string());
    return flags;
  }

  const nvrtc_library& library_;
};

#undef STRATA_NVRTC

}  // namespace

std::unique_ptr<compiler> find_nvrtc(const char* call) {
  static const nvrtc_library* const library = new nvrtc_library(call);
  return std::make_unique<nvrtc>(*library);
}

#else

std::unique_ptr<compiler> find_nvrtc(const char* call) {
  fail<device_error>(call, ": this needs CUDA: compile with -DSTRATA_CUDA, or with nvcc");
}

#endif

}  // namespace strata::inline STRATA_ABI::detail
