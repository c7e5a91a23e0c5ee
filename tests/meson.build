cpp = meson.get_compiler('cpp')
python = find_program('python3')
doctest = dependency('doctest', include_type: 'system')
root = meson.project_source_root()
include_flag = '-I' + root / 'include'
check = files('programs/check.py')
tiered = files('programs/tiered.py')
sanitized = get_option('b_sanitize') not in ['none', '']

test_env = {
  'OMP_WAIT_POLICY': 'passive', # tests ask for more threads than small machines have
  'ASAN_OPTIONS': 'allocator_may_return_null=1', # one asks for 1 PiB
  'LSAN_OPTIONS': 'suppressions=' + root / 'tests/support/leaks.txt', # LLVM's OpenMP leaks when teams change size
  'UBSAN_OPTIONS': 'halt_on_error=1',
}
# Tests that build whole programs as users do are slow, and run with `--setup all`.
add_test_setup('usual', exclude_suites: 'consumers', is_default: true)
add_test_setup('all')

doctest_main =  static_library('doctest-main', 'support/main.cpp', dependencies: doctest)

runtime_tests = ['stream_test', 'pool_test', 'graph_test', 'profile_test']

# Each of these is compiled by the C++ compiler and, where there is one, by nvcc.
everywhere = {
  'core': ['array_test', 'foreach_test', 'overlap_test', 'npy_test'],
  'operands': ['windows_test', 'parts_test', 'expression_test'],
  'reductions': ['reduce_test', 'statistics_test'],
  'algorithms': ['algorithm_test'],
  'runtime': runtime_tests,
  'layouts': ['property/sizes_test', 'property/records_test', 'property/ranks_test'],
  'operand-layouts': ['property/neighbours_test', 'property/lanes_test', 'property/axes_test'],
  'big': ['big_test'],
  'nvector': ['interop/nvector_test', 'interop/nvector_gpu_test'],
  'interop': ['interop/iterator_test'] + (with_dlpack ? ['interop/dlpack_test'] : []) + (with_cuda ? ['interop/mdspan_test'] : []),
}
if with_library
  everywhere += {
    'tiered': ['tiered/loops_test', 'tiered/property_test', 'tiered/cache_test', 'tiered/blocks_test', 'tiered/saving_test'],
  }
endif
# Optimising takes longer than most tests run. nvcc's host code and sanitized builds repeat what the plain build
# tests when fully optimised, so the first gets -O1, and the second gets it only for these.
slow_to_run = ['layouts', 'operand-layouts', 'nvector']
builds = with_cuda ? ['cpp', 'cuda'] : ['cpp']

foreach build : builds
  sources = {}
  foreach name, stems : everywhere + {'process': ['programs/process']}
    list = []
    foreach stem : stems
      list += build == 'cpp' ? files(stem + '.cpp') : fs.copyfile(stem + '.cpp', fs.name(stem) + '.cu')
    endforeach
    sources += {name: list}
  endforeach

  foreach name, list : sources
    level = build == 'cuda' or name in slow_to_run ? '1' : '0'
    program = executable(
      name + '-' + build,
      list,
      include_directories: ['property', 'interop'],
      # Masked elements of a pack are uninitialised on purpose.
      cpp_args: (name.endswith('layouts') ? cpp.get_supported_arguments('-Wno-maybe-uninitialized') : [])
      + (name == 'interop' and with_cuda ? cuda_header_args : []),
      # At -O1, g++ suspects CUB's own code.
      cuda_args: cuda_args + ['-DUSE_CUDA'] + (name in ['algorithms', 'interop'] ? ['-Xcompiler=-Wno-maybe-uninitialized'] : []),
      link_with: name == 'process' ? [] : doctest_main,
      dependencies: [nvector_dep, doctest],
      override_options: (build == 'cuda' or sanitized) and name != 'big' ? ['optimization=' + level] : [],
    )
    if name == 'process'
      test('process-' + build, python, args: [check, 'process', program, build])
    else
      test(
        name + '-' + build,
        program,
        env: test_env,
        workdir: root,
        timeout: 600,
        suite: name == 'big' ? 'big' : [],
        is_parallel: name != 'big',
      )
    endif
  endforeach
  foreach way : sanitized ? [] : ['docs', 'subproject']
    link = way == 'docs' and with_library ? ['-L' + fs.parent(libstrata.full_path()), library_links] : []
    test(
      way + '-' + build,
      python,
      args: [files('consumers/in_tree.py'), way, build, link],
      depends: libstrata,
      timeout: 900,
      suite: way == 'docs' and build == 'cpp' ? [] : 'consumers',
    )
  endforeach
  if get_option('examples')
    test('terrain-' + build, python, args: [check, 'terrain', examples['terrain-' + build]])
    foreach name : ['heat', 'return_periods', 'downscale'] # these check themselves
      test(name + '-' + build, examples[name + '-' + build], env: test_env)
    endforeach
    if with_dlpack and not sanitized
      test('dlpack-' + build, python, args: [check, 'dlpack', examples['dlpack-' + build]])
    endif
    if with_library
      test('anomaly-' + build, python, args: [tiered, 'anomaly', examples['anomaly-' + build]], timeout: 600)
    endif
  endif
endforeach

foreach name, list : {'host': ['view_test.cpp', 'print_test.cpp', 'cpu_test.cpp'], 'checks': ['checks_test.cpp']}
  program = executable(name, list, link_with: doctest_main, dependencies: [strata_dep, doctest])
  test(name, program, env: test_env, timeout: 600)
endforeach

if with_library
  foreach name : ['formats', 'rechunk']
    program = executable(name, 'tiered' / name + '_test.cpp', link_with: doctest_main, dependencies: [strata_dep, doctest])
    test(name, program, env: test_env, workdir: root, timeout: 600, suite: name == 'rechunk' ? 'big' : [])
  endforeach
  tool = executable('tiered-tool', 'programs/tiered_tool.cpp', dependencies: strata_dep, override_options: ['optimization=1'])
  foreach name : ['zarr_python', 'killed', 'memory']
    test(name, python, args: [tiered, name, tool], env: test_env, timeout: 600, suite: name == 'memory' ? 'big' : [])
  endforeach
endif

# Run-time kernels are tested from files that the C++ compiler builds.
if with_library
  jit = files('programs/jit.py')
  jit_dep = with_cuda ? strata_cuda_dep : strata_dep
  program = executable(
    'jit',
    ['jit/elementwise_test.cpp', 'jit/layouts_test.cpp'] + (with_cuda ? ['jit/cuda_test.cpp'] : []),
    link_with: doctest_main,
    dependencies: [jit_dep, doctest],
    override_options: ['optimization=1'],
  )
  test('jit', program, env: test_env, timeout: 900)
  tool = executable('jit-tool', 'programs/jit_tool.cpp', dependencies: jit_dep, override_options: ['optimization=0'])
  sides = with_cuda ? ['cpu', 'gpu'] : ['cpu']
  foreach side : sanitized ? [] : sides
    test('jit-cache-' + side, python, args: [jit, 'cache', tool, side], env: test_env, timeout: 900)
  endforeach
  if get_option('examples')
    test('calc', python, args: [jit, 'calc', examples['calc']], env: test_env, timeout: 600)
  endif
endif

subdir('mpi')

misuse = files('misuse/check.py')
syntax_only = cpp.cmd_array() + ['-std=c++20', '-fsyntax-only', include_flag]
test('misuse-cpp', python, args: [misuse, 'cpp', syntax_only], timeout: 600)

test('misuse-tiered', python, args: [misuse, 'tiered', syntax_only], timeout: 600)

if cpp.get_id() == 'clang' and sanitized
  fuzzers = {'npy_header': []}
  if with_library
    fuzzers += {'zarr': ['../src/store/zarr_metadata.cpp', '../src/store/codecs.cpp']}
  endif
  foreach name, subjects : fuzzers
    fuzzer = executable(
      'fuzz-' + name,
      ['programs/fuzz_' + name + '.cpp'] + subjects,
      cpp_args: '-fsanitize=fuzzer',
      link_args: '-fsanitize=fuzzer',
      dependencies: [headers_dep, library_deps],
    )
    test('fuzz-' + name, python, args: [check, 'fuzz', name, fuzzer], timeout: 600)
  endforeach
endif

if with_cuda
  nvcc = meson.get_compiler('cuda').cmd_array()
  test('misuse-nvcc', python, args: [misuse, 'nvcc', nvcc, cuda_args, include_flag, '-c'], timeout: 600, suite: 'consumers')
  if with_library
    test('installed', python, args: files('consumers/installed.py'), timeout: 1800, suite: 'consumers')
  endif
  test(
    'misuse-cpp-with-cuda',
    python,
    args: [misuse, 'cpp-with-cuda', syntax_only, '-DSTRATA_CUDA', cuda_header_args],
    timeout: 600,
  )

  # Unoptimised, so that inline functions stay symbols that the linker may confuse.
  unoptimised = ['optimization=0']
  kernels = static_library(
    'mixed-kernels',
    'programs/mixed_kernels.cu',
    cuda_args: cuda_args,
    dependencies: strata_dep,
    override_options: unoptimised,
  )
  foreach kind, dep : {'plain': strata_dep, 'with-cuda': strata_cuda_dep}
    main = static_library('mixed-' + kind, 'programs/mixed_main.cpp', dependencies: dep, override_options: unoptimised)
    foreach order, halves : {'cpp-first': [main, kernels], 'cu-first': [kernels, main]}
      name = '-'.join(['mixed', kind, order])
      test(name, executable(name, link_whole: halves, link_language: 'cpp', dependencies: strata_cuda_dep))
    endforeach
  endforeach
  test(
    'mixed-types-do-not-link',
    python,
    args: [check, 'mismatch', kernels, cpp.cmd_array(), '-std=c++20', include_flag],
    timeout: 600,
  )
endif
