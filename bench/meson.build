# Strata is compiled as users compile it; the baseline and the peers get this processor's instructions.
check_only = get_option('bench_check_only')
# Without a GPU, little of what nvcc compiles is run, so only the C++ compiler optimises in such a build.
level = check_only ? [unoptimised['cuda']] : []
host_args = check_only ? ['-O1', '-DBENCH_FLOAT_ONLY'] : []
nvcc_args = cuda_args + (check_only ? ['-DBENCH_FLOAT_ONLY'] : [])

bench_args = host_args
bench_deps = [nvector_dep]
peer_sources = ['peers/openmp.cpp', 'peers/openmp_cells.cpp', 'peers/openmp_series.cpp']
peer_deps = [dependency('openmp'), dependency('threads')]

foreach peer, package : {'eigen': 'eigen3', 'xtensor': 'xtensor'}
  found = dependency(package, required: false, include_type: 'system')
  if found.found()
    bench_args += '-DBENCH_' + peer.to_upper()
    peer_sources += 'peers' / peer + '.cpp'
    peer_deps += found
  endif
endforeach

cpu_peers = static_library(
  'cpu-peers',
  peer_sources,
  cpp_args: host_args + meson.get_compiler('cpp').get_supported_arguments(
    '-march=native',
    '-Wno-maybe-uninitialized', # raised inside the peers' headers
  ),
  dependencies: peer_deps,
)

bench_sources = ['main.cpp', 'harness/harness.cpp', 'harness/report.cpp', 'cpu_cases.cpp', 'cpu_real_loops.cpp', 'cpu_evolve.cpp']
bench_sources += 'cpu_statistics.cpp'
if with_cuda
  bench_args += '-DBENCH_CUDA'
  bench_sources += ['gpu_cases.cu', 'gpu_real_loops.cu', 'gpu_evolve.cu', 'gpu_statistics.cu', 'gpu_nvector.cu', 'cpu_cases_nvcc.cu']
  bench_sources += ['peers/cuda.cu', 'peers/cuda_cells.cu', 'peers/cuda_series.cu', 'peers/cuda_sums.cu']
endif

if with_library
  bench_sources += ['cpu_tiered.cpp', 'peers/files.cpp'] + (with_cuda ? ['gpu_tiered.cu'] : [])
  bench_deps += dependency('libzstd')
endif

programs = []
programs += executable(
  'strata-bench',
  bench_sources,
  cpp_args: bench_args,
  cuda_args: nvcc_args,
  link_with: cpu_peers,
  dependencies: bench_deps,
  override_options: level,
)

if with_library
  programs += executable('strata-bench-scaling', 'scaling.cpp', cpp_args: host_args, dependencies: strata_dep)
  programs += executable('strata-bench-climatology', 'climatology.cpp', cpp_args: host_args, dependencies: strata_dep)
endif

if mpi.found()
  by_hand = static_library(
    'mpi-peer',
    ['peers/halo.cpp', 'peers/ghosts.cpp'],
    cpp_args: meson.get_compiler('cpp').get_supported_arguments('-march=native'),
    dependencies: [mpi, openmp],
  )
  programs += executable('strata-bench-mpi', ['halo.cpp', 'fields.cpp'], cpp_args: host_args, link_with: by_hand, dependencies: [strata_dep, mpi])
  if with_cuda
    programs += executable(
      'strata-bench-mpi-cuda',
      [fs.copyfile('halo.cpp', 'halo.cu'), fs.copyfile('peers/halo.cpp', 'peer_halo.cu')],
      [fs.copyfile('fields.cpp', 'fields.cu'), fs.copyfile('peers/ghosts.cpp', 'peer_ghosts.cu')],
      include_directories: 'peers',
      cuda_args: nvcc_args,
      dependencies: [strata_dep, mpi],
      override_options: level,
    )
  endif
endif

# What scripts/bench builds.
alias_target('benchmarks', programs)
