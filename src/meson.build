# The dependencies that Strata offers.

cuda_args = []
if with_cuda
  arch = get_option('gpu_arch')
  if arch == 'auto'
    # Without a GPU to ask, nvcc's default is compiled for any newer card when the program starts.
    smi = find_program('nvidia-smi', required: false)
    arch = smi.found() and run_command(smi, '-L', check: false).returncode() == 0 ? 'native' : ''
  endif
  cuda_args = ['-std=c++20', '--extended-lambda', '--expt-relaxed-constexpr']
  if arch != ''
    cuda_args += '-arch=' + (arch[0] in '0123456789' ? 'sm_' + arch : arch)
  endif
endif

openmp = dependency('openmp', language: 'cpp', required: false)
cudart = with_cuda ? dependency('cuda', modules: ['cudart'], include_type: 'system') : []

# libstrata: the cache and the file formats.
wanted = get_option('library')
library_deps = [
  dependency('nlohmann_json', required: wanted, include_type: 'system'),
  dependency('libzstd', required: wanted),
  dependency('zlib', required: wanted),
  dependency('threads', required: wanted),
]
with_library = true
foreach dep : library_deps
  with_library = with_library and dep.found()
endforeach

library_args = []
library_links = ['-lstrata', '-lzstd', '-lz'] # as the docs have them
libstrata = []
if with_library
  foreach name : ['blosc', 'netcdf']
    dep = dependency(name, required: get_option(name), method: 'pkg-config')
    if dep.found()
      library_deps += dep
      library_links += '-l' + name
      library_args += '-DSTRATA_' + name.to_upper()
    endif
  endforeach
  library_sources = files(
    'cache/allocation.cpp',
    'cache/arrays.cpp',
    'cache/blocks.cpp',
    'cache/budgets.cpp',
    'cache/crew.cpp',
    'cache/flush.cpp',
    'cache/movement.cpp',
    'cache/state.cpp',
    'loop/operand.cpp',
    'loop/run.cpp',
    'loop/schedule.cpp',
    'loop/supply.cpp',
    'loop/tiling.cpp',
    'store/chunking.cpp',
    'store/codecs.cpp',
    'store/convert.cpp',
    'store/draft.cpp',
    'store/netcdf.cpp',
    'store/npy.cpp',
    'store/open.cpp',
    'store/spill.cpp',
    'store/zarr.cpp',
    'store/zarr_directory.cpp',
    'store/zarr_metadata.cpp',
  )
  # It serves files with and without CUDA, whose symbols differ; a program links the half it uses.
  half_args = {'cpu': []}
  if with_cuda
    # Only CUDA's headers: its dependency would give every program a shared cudart.
    toolkit = fs.parent(fs.parent(find_program(meson.get_compiler('cuda').cmd_array()[-1]).full_path()))
    half_args += {
      'cuda': [
        '-DSTRATA_CUDA',
        '-isystem' + toolkit / 'targets' / host_machine.cpu_family() + '-linux/include',
        '-idirafter' + toolkit / 'include',
      ],
    }
  endif
  halves = []
  foreach half, args : half_args
    halves += static_library(
      'strata-' + half,
      library_sources,
      include_directories: '../include',
      cpp_args: library_args + args,
      dependencies: [library_deps, openmp],
      # Old versions of Meson lose count of the objects of a unity build.
      override_options: ['cpp_std=c++20', 'unity_size=12', meson.version().version_compare('>=1.12') ? 'unity=on' : 'unity=off'],
      build_by_default: false,
    )
  endforeach
  libstrata = static_library('strata', link_whole: halves, dependencies: library_deps)
else
  library_deps = []
  library_args = ['-DSTRATA_NO_LIBRARY']
endif

headers_dep = declare_dependency(include_directories: '../include', dependencies: openmp)
strata_dep = declare_dependency(
  compile_args: with_library ? [] : library_args,
  link_with: libstrata,
  dependencies: headers_dep,
  variables: {'cuda': with_cuda.to_string(), 'cuda_args': ' '.join(cuda_args + ['-DSTRATA_CUDA'])},
)
meson.override_dependency('strata', strata_dep)

# For C++ files that share arrays with .cu files.
if with_cuda
  strata_cuda_dep = declare_dependency(
    compile_args: '-DSTRATA_CUDA',
    dependencies: [strata_dep, cudart],
  )
  meson.override_dependency('strata-cuda', strata_cuda_dep)
endif
