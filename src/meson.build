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

strata_dep = declare_dependency(
  include_directories: '../include',
  dependencies: dependency('openmp', language: 'cpp', required: false),
  variables: {'cuda': with_cuda.to_string(), 'cuda_args': ' '.join(cuda_args + ['-DSTRATA_CUDA'])},
)
meson.override_dependency('strata', strata_dep)

# For C++ files that share arrays with .cu files.
if with_cuda
  strata_cuda_dep = declare_dependency(
    compile_args: '-DSTRATA_CUDA',
    dependencies: [strata_dep, dependency('cuda', modules: ['cudart'], include_type: 'system')],
  )
  meson.override_dependency('strata-cuda', strata_cuda_dep)
endif
