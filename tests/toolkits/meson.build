# Tests of CUDA toolkits, and of GPUs that lack features.
if not with_cuda
  subdir_done()
endif

nvcc_defaults = {'cuda_args': cuda_args, 'override_options': [unoptimised['cuda']]}

test('refusals', python, args: [files('refusals.py'), include_flag, cpp.cmd_array()[-1], nvcc.cmd_array()[-1]], kwargs: test_defaults)

# The C++ compiler links this with the shared CUDA runtime, so that the stand-in's functions take precedence.
limited = static_library('limited-gpu', 'limited_gpu_test.cu', dependencies: [headers_dep, doctest], kwargs: nvcc_defaults)
limited_gpu = executable(
  'limited-gpu',
  'fake_runtime.cpp',
  link_whole: limited,
  link_with: doctest_main,
  link_language: 'cpp',
  dependencies: strata_cuda_dep,
  override_options: [unoptimised['cpp']],
)
test('limited-gpu', limited_gpu, env: {'STRATA_BACKEND': 'gpu'})

if with_library
  # CI builds this with the oldest toolkit. With others, the rest of the tests cover the same.
  every_kernel = executable('every-kernel', 'every_kernel.cu', dependencies: strata_dep, build_by_default: gpu_tests, kwargs: nvcc_defaults)
  if gpu_tests
    test('every-kernel', every_kernel, kwargs: test_defaults)
  endif
endif

# On a real GPU, these programs run once more with its features hidden.
if gpu_tests
  hide = static_library('hide-features', 'hide_features.cpp', cpp_args: cuda_header_args)
  wrapped = []
  foreach name : ['cudaDeviceGetAttribute', 'cudaMemPoolCreate', 'cudaFreeAsync', 'cudaMallocManaged']
    wrapped += '-Wl,--wrap=' + name
  endforeach
  programs = with_library ? {'every-kernel': every_kernel} : {}
  foreach twin : twins
    if twin['build'] == 'cuda' and twin['name'] in ['core', 'reductions', 'runtime', 'nvector', 'tiered']
      programs += {twin['name']: twin['program']}
    endif
  endforeach
  foreach name, original : programs
    program = executable(
      name + '-limited',
      objects: original.extract_all_objects(recursive: false),
      link_whole: hide,
      link_with: doctest_main,
      link_args: wrapped,
      link_language: 'cpp',
      dependencies: strata_cuda_dep,
    )
    test(name + '-limited', program, workdir: root, kwargs: test_defaults)
  endforeach
endif
