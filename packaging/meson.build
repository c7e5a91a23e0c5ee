# What `meson install` installs besides libstrata: the headers, and their packages for pkg-config and CMake.
install_subdir('../include/strata', install_dir: get_option('includedir'), exclude_files: 'compat/.clang-tidy')
install_data('../LICENSE', install_dir: get_option('datadir') / 'licenses/strata')

own_links = with_library ? ['-L${libdir}', '-lstrata'] + system_links : []
own_flags = with_library ? [] : library_args
host_flags = openmp.found() ? ['-fopenmp'] : []
nvcc_flags = nvcc_language_args + (openmp.found() ? ['-Xcompiler=-fopenmp'] : [])

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'strata',
  description: 'N-dimensional views and arrays, with one foreach for the GPU and the CPU',
  extra_cflags: own_flags + host_flags,
  libraries: own_links + host_flags,
  requires: library_packages,
  unescaped_variables: cuda_variables,
)
pkgconfig.generate(
  name: 'strata-nvector',
  description: 'The nvector and cudatools interface on Strata',
  subdirs: 'strata/compat',
  requires: 'strata',
  unescaped_variables: nvector_variables,
)
if with_cuda
  pkgconfig.generate(
    name: 'strata-nvcc',
    description: 'Strata on a command line of nvcc',
    extra_cflags: ['-std=c++20'] + own_flags + nvcc_flags,
    libraries: own_links + (openmp.found() ? ['-Xcompiler=-fopenmp'] : []),
    requires: library_packages,
  )
  pkgconfig.generate(
    name: 'strata-nvector-nvcc',
    description: 'The nvector and cudatools interface on a command line of nvcc',
    subdirs: 'strata/compat',
    extra_cflags: '-DUSE_CUDA',
    requires: 'strata-nvcc',
  )
  pkgconfig.generate(
    name: 'strata-cuda',
    description: 'Strata with CUDA memory, for a C++ compiler',
    extra_cflags: ['-DSTRATA_CUDA'] + cuda_header_args,
    libraries: ['-L' + cuda_target / 'lib', '-lcudart_static', '-lrt'] + system_links,
    requires: 'strata',
  )
endif

cmake_dir = get_option('prefix') / get_option('libdir') / 'cmake/strata'
library_dirs = []
foreach dep : library_deps
  library_dirs += dep.get_variable(pkgconfig: 'libdir', default_value: '')
endforeach
settings = {
  'VERSION': meson.project_version(),
  # The package finds the rest from its own place, so that the whole can be moved.
  'CMAKE_DIR': cmake_dir,
  'INCLUDE_DIR': get_option('prefix') / get_option('includedir'),
  'WITH_LIBRARY': with_library.to_string(),
  'WITH_CUDA': with_cuda.to_string(),
  'LIBRARIES': ' '.join(library_links).replace('-lstrata', '').replace(' -l', ' '),
  'LIBRARY_DIRS': ';'.join(library_dirs),
  'NVCC_FLAGS': ';'.join(nvcc_language_args),
}
foreach name : ['strataConfig.cmake', 'strataConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: settings, format: 'cmake@', install_dir: cmake_dir)
endforeach
