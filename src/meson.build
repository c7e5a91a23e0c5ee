# The dependencies that Strata offers.

nvcc_language_args = ['--extended-lambda', '--expt-relaxed-constexpr']
cuda_args = []
has_gpu = false
if with_cuda
  smi = find_program('nvidia-smi', required: false)
  has_gpu = smi.found() and run_command(smi, '-L', check: false).returncode() == 0
  arch = get_option('gpu_arch')
  nvcc = meson.get_compiler('cuda')
  is_cuda_12 = nvcc.version().version_compare('<13')
  if nvcc.version().version_compare('<12.4')
    error('Strata needs CUDA 12.4 or later, but nvcc is @0@; -Dcuda=disabled builds without it.'.format(nvcc.version()))
  endif
  if arch == 'auto'
    # Without a GPU that nvcc knows, compile for the oldest card. The driver compiles that for newer ones.
    oldest = is_cuda_12 ? 'sm_70' : 'sm_75'
    # nvcc only warns if it cannot see the GPU, and then takes its default.
    probe = '#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700\n#error\n#endif'
    arch = has_gpu and nvcc.compiles(probe, args: '-arch=native', name: '-arch=native') ? 'native' : oldest
  endif
  cuda_args = ['-std=c++20'] + nvcc_language_args + ['-arch=' + (arch[0] in '0123456789' ? 'sm_' + arch : arch)]
  if is_cuda_12
    cuda_args += '-Wno-deprecated-gpu-targets' # from 12.8 on, nvcc would warn of sm_70 for every file
  endif
  # nvcc knows best where its toolkit is. One from a Linux distribution names no folder, and uses the system's.
  folders = run_command(nvcc.cmd_array()[-1], '-dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr().split('#$ INCLUDES="-I')
  cuda_target = folders.length() > 1 ? fs.parent(folders[1].split('"')[0]) : '/usr'
  cuda_header_args = cuda_target == '/usr' ? [] : ['-isystem' + cuda_target / 'include', '-isystem' + cuda_target / 'include/cccl']
  # Meson's own dependency goes by CUDA_HOME, which may name another toolkit than that of this nvcc.
  cudart = declare_dependency(
    compile_args: cuda_header_args,
    dependencies: meson.get_compiler('cpp').find_library('cudart', dirs: [cuda_target / 'lib', cuda_target / 'lib64']),
  )
endif

openmp = dependency('openmp', language: 'cpp', required: false)

# libstrata: the cache, the file formats and run-time compilation.
wanted = get_option('library')
library_deps = [
  dependency('nlohmann_json', required: wanted, include_type: 'system'),
  dependency('libzstd', required: wanted),
  dependency('zlib', required: wanted),
  dependency('threads', required: wanted),
  dependency('dl', required: wanted),
]
with_library = true
foreach dep : library_deps
  with_library = with_library and dep.found()
endforeach

library_args = []
library_links = ['-lstrata', '-lzstd', '-lz'] # as the docs have them
library_packages = with_library ? ['libzstd', 'zlib'] : []
system_links = ['-ldl', '-lpthread']
libstrata = []
if with_library
  foreach name, package : {'blosc': 'blosc', 'netcdf': 'netcdf', 'zip': 'libzip', 'lz4': 'liblz4'}
    dep = dependency(package, required: get_option(name), method: 'pkg-config')
    if dep.found()
      library_deps += dep
      library_links += '-l' + name
      library_packages += package
      library_args += '-DSTRATA_' + name.to_upper()
    endif
  endforeach
  # The files of a group are compiled as one unity file, so their file-local names must differ.
  library_groups = {
    'cache': [
      'cache/eviction.cpp',
      'cache/open_create.cpp',
      'cache/blocks/blocks.cpp',
      'cache/memory/budgets.cpp',
      'cache/closing.cpp',
      'cache/worker_pool.cpp',
      'cache/flush.cpp',
      'cache/memory/free_memory.cpp',
      'cache/blocks/lease_turn.cpp',
      'cache/chunk_mover.cpp',
      'cache/state.cpp',
      'tiling/entry.cpp',
      'tiling/chunk_mapping.cpp',
      'tiling/rechunk.cpp',
      'tiling/run.cpp',
      'tiling/schedule.cpp',
      'tiling/prefetcher.cpp',
      'tiling/tiling.cpp',
      'slabs/external_set.cpp',
      'slabs/slab_plan.cpp',
      'slabs/take_schedule.cpp',
      'slabs/reserved_memory.cpp',
    ],
    'store': [
      'store/npy/block_file.cpp',
      'store/chunk_locks.cpp',
      'store/chunking.cpp',
      'store/codecs/codecs.cpp',
      'store/codecs/filters.cpp',
      'store/convert.cpp',
      'store/atomic_publish.cpp',
      'store/netcdf/netcdf.cpp',
      'store/npy/npy.cpp',
      'store/npy/npz.cpp',
      'store/open.cpp',
      'store/spill.cpp',
      'store/tree_update.cpp',
      'store/zarr/zarr.cpp',
      'store/zarr/chunk_store.cpp',
      'store/zarr/directory.cpp',
      'store/zarr/files.cpp',
      'store/zarr/group.cpp',
      'store/zarr/metadata/create.cpp',
      'store/zarr/metadata/describe.cpp',
      'store/zarr/metadata/metadata.cpp',
      'store/zarr/tree.cpp',
      'store/zip/archive.cpp',
    ],
    'dataset': [
      'dataset/calendar.cpp',
      'dataset/joined_store.cpp',
      'dataset/member_file.cpp',
      'dataset/names.cpp',
      'dataset/netcdf_draft.cpp',
      'dataset/reader.cpp',
      'dataset/series.cpp',
      'dataset/writer.cpp',
      'dataset/zarr_draft.cpp',
    ],
    'jit': [
      'jit/compiler.cpp',
      'jit/disk_cache.cpp',
      'jit/formula.cpp',
      'jit/generate.cpp',
      'jit/host_compiler.cpp',
      'jit/includes.cpp',
      'jit/module.cpp',
      'jit/nvrtc.cpp',
    ],
  }
  library_sources = []
  foreach group, paths : library_groups
    includes = ''
    foreach path : paths
      includes += '#include "@0@"\n'.format(meson.current_source_dir() / path)
    endforeach
    library_sources += configure_file(input: unity_template, output: group + '-unity.cpp', configuration: {'INCLUDES': includes})
  endforeach
  # It serves files with and without CUDA, whose symbols differ; a program links the half it uses.
  half_args = {'cpu': []}
  if with_cuda
    # Only CUDA's headers: its dependency would give every program a shared cudart.
    half_args += {'cuda': ['-DSTRATA_CUDA', '-DSTRATA_CUDA_HEADERS="' + cuda_target / 'include"'] + cuda_header_args}
  endif
  halves = []
  foreach half, args : half_args
    halves += static_library(
      'strata-' + half,
      library_sources,
      include_directories: '../include',
      cpp_args: library_args + args,
      dependencies: [library_deps, openmp],
      override_options: ['cpp_std=c++20'],
      build_by_default: false,
    )
  endforeach
  preludes = custom_target(
    'preludes',
    input: ['jit/prelude/cpu_prelude.hpp', 'jit/prelude/gpu_prelude.hpp'],
    output: 'preludes.cpp',
    depfile: 'preludes.d',
    command: [find_program('python3'), files('jit/embed.py'), '@OUTPUT@', '@DEPFILE@', '@INPUT@'],
  )
  libstrata = static_library('strata', preludes, link_whole: halves, dependencies: library_deps, install: not meson.is_subproject())
else
  library_deps = []
  library_args = ['-DSTRATA_NO_LIBRARY']
endif

cuda_variables = {'cuda': with_cuda.to_string(), 'cuda_args': ' '.join(cuda_args + ['-DSTRATA_CUDA'])}
nvector_variables = cuda_variables + {'cuda_args': cuda_variables['cuda_args'] + ' -DUSE_CUDA'}

headers_dep = declare_dependency(include_directories: '../include', dependencies: openmp)
strata_dep = declare_dependency(
  compile_args: with_library ? [] : library_args,
  link_with: libstrata,
  dependencies: headers_dep,
  variables: cuda_variables,
)
meson.override_dependency('strata', strata_dep)

nvector_dep = declare_dependency(include_directories: '../include/strata/compat', dependencies: strata_dep, variables: nvector_variables)
meson.override_dependency('strata-nvector', nvector_dep)

# For C++ files that share arrays with .cu files.
if with_cuda
  strata_cuda_dep = declare_dependency(
    compile_args: '-DSTRATA_CUDA',
    dependencies: [strata_dep, cudart],
  )
  meson.override_dependency('strata-cuda', strata_cuda_dep)
endif
