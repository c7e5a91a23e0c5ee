# NAME is built by the C++ compiler, and NAME-cuda from the same source by nvcc.
examples = {}
names = ['terrain', 'heat', 'flood', 'return_periods', 'downscale']
if with_library
  names += ['anomaly', 'climatology', 'cavity'] + (mpi.found() ? ['heat_mpi'] : [])
endif
foreach name : names
  deps = [strata_dep] + (name == 'heat_mpi' ? [mpi] : [])
  source = files(name / name + '.cpp')
  examples += {name + '-cpp': executable(name, source, dependencies: deps)}
  if with_cuda
    include = '#include "@0@"\n'.format(meson.current_source_dir() / name / name + '.cpp')
    source = configure_file(input: unity_template, output: name + '.cu', configuration: {'INCLUDES': include})
    examples += {name + '-cuda': executable(name + '-cuda', source, cuda_args: cuda_args, dependencies: deps, override_options: nvcc_options)}
  endif
endforeach

if with_library and mpi.found()
  examples += {'cavity_mpi': executable('cavity_mpi', 'cavity/cavity.cpp', cpp_args: '-DWITH_MPI', dependencies: [strata_dep, mpi])}
endif

# With no kernel of its own, this needs no nvcc.
if with_library
  examples += {'calc': executable('calc', 'calc/calc.cpp', dependencies: with_cuda ? strata_cuda_dep : strata_dep)}
endif

if with_dlpack
  source = files('dlpack/share.cpp')
  examples += {'dlpack-cpp': shared_library('share', source, dependencies: headers_dep)}
  if with_cuda
    source = fs.copyfile(source[0], 'share.cu')
    examples += {'dlpack-cuda': shared_library('share-cuda', source, cuda_args: cuda_args, dependencies: headers_dep, override_options: nvcc_options)}
  endif
endif
