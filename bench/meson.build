# Strata is compiled as users compile it; the baseline and the peers get this processor's instructions.
bench_args = []
bench_deps = [nvector_dep]
peer_sources = ['peers/openmp.cpp', 'peers/openmp_series.cpp']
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
  cpp_args: meson.get_compiler('cpp').get_supported_arguments(
    '-march=native',
    '-Wno-maybe-uninitialized', # raised inside the peers' headers
  ),
  dependencies: peer_deps,
)

bench_sources = ['main.cpp', 'harness.cpp', 'report.cpp', 'cpu_cases.cpp']
if with_cuda
  bench_args += '-DBENCH_CUDA'
  bench_sources += ['gpu_cases.cu', 'gpu_nvector.cu', 'cpu_cases_nvcc.cu', 'peers/cuda.cu', 'peers/cuda_series.cu']
endif

if with_library
  bench_sources += ['cpu_tiered.cpp', 'peers/files.cpp'] + (with_cuda ? ['gpu_tiered.cu'] : [])
  bench_deps += dependency('libzstd')
endif

executable(
  'strata-bench',
  bench_sources,
  cpp_args: bench_args,
  cuda_args: cuda_args,
  link_with: cpu_peers,
  dependencies: bench_deps,
)

if mpi.found()
  by_hand = static_library(
    'mpi-peer',
    'peers/halo.cpp',
    cpp_args: meson.get_compiler('cpp').get_supported_arguments('-march=native'),
    dependencies: [mpi, openmp],
  )
  executable('strata-bench-mpi', 'halo.cpp', link_with: by_hand, dependencies: [strata_dep, mpi])
  if with_cuda
    executable(
      'strata-bench-mpi-cuda',
      [fs.copyfile('halo.cpp', 'halo.cu'), fs.copyfile('peers/halo.cpp', 'peer_halo.cu')],
      include_directories: 'peers',
      cuda_args: cuda_args,
      dependencies: [strata_dep, mpi],
    )
  endif
endif
