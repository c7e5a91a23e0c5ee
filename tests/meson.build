# The lists of tests come first. CONTRIBUTING.md explains how to add to them.

# doctest programs that the C++ compiler builds as NAME-cpp, and nvcc as NAME-cuda.
# The files of a program are compiled as one unity file, so their file-local names must differ.
kernel_tests = {
  'core': ['core/array_test', 'loops/foreach_test', 'loops/overlap_test', 'loops/short_rows_test', 'core/npy_test'],
  'operands': ['loops/windows_test', 'loops/subarrays_test', 'numerics/expression_test'],
  'values': ['numerics/arithmetic_test', 'core/complex_test', 'loops/offsets_test', 'loops/parameters_test'],
  'math': ['numerics/math_test'],
  'reductions': ['numerics/reduce_test', 'numerics/statistics_test'],
  'algorithms': ['numerics/algorithm_test'],
  'statistics': ['statistics/calls_test', 'statistics/property_test'],
  'runtime': ['runtime/stream_test', 'runtime/pool_test', 'runtime/transfer_test', 'runtime/graph_test', 'runtime/profile_test'],
  'layouts': ['property/sizes_test', 'property/records_test', 'property/ranks_test'],
  'operand-layouts': ['property/neighbours_test', 'property/lanes_test', 'property/axes_test'],
  'pencils': ['property/pencils_test'],
  'evolve': ['evolve/property_test', 'evolve/calls_test'],
  'grid': ['grid/ghosts_test', 'grid/regions_test', 'grid/checkpoint_test'],
  'big': ['core/big_test'],
  'nvector': ['interop/nvector_test', 'interop/nvector_gpu_test'],
  'interop': ['interop/iterator_test'] + (with_dlpack ? ['interop/dlpack_test'] : []) + (with_cuda ? ['interop/mdspan_test'] : []),
}
# doctest programs that only the C++ compiler builds, as NAME.
host_tests = {
  'host': ['core/view_test', 'core/print_test', 'loops/cpu_test'],
  'checks': ['core/checks_test'],
}
# Programs with a main of their own, which Python tests run.
tool_sources = {}

if with_library
  kernel_tests += {
    'tiered': ['tiered/loops_test', 'tiered/property_test', 'tiered/cache_test', 'tiered/blocks_test', 'tiered/saving_test'],
    'tiered-limits': ['tiered/values_test', 'tiered/stencil_test', 'tiered/limits_test', 'tiered/scaling_test'],
    'tiered-evolve': ['evolve/tiered_test'],
    'tiered-algorithms': ['tiered/algorithms_test'],
    'tiered-statistics': ['statistics/tiered_test', 'datasets/arrays_test'],
  }
  host_tests += {
    'formats': ['tiered/formats_test', 'tiered/cf_test', 'tiered/netcdf_test', 'datasets/refusals_test'],
    'commits': ['tiered/commit_test', 'tiered/waiting_test', 'tiered/label_test'],
    'rechunk': ['tiered/rechunk_test'],
    'jit': ['jit/elementwise_test', 'jit/layouts_test'] + (with_cuda ? ['jit/cuda_test'] : []),
  }
  tool_sources += {
    'tiered-tool': 'programs/tiered_tool.cpp',
    'crash-tool': 'programs/crash_tool.cpp',
    'dataset-tool': 'datasets/tool.cpp',
    'jit-tool': 'programs/jit_tool.cpp',
  }
endif

# Optimising takes longer than most tests run, so programs are built at -O0 unless they are listed here.
optimization = {
  'layouts': '3', # these two check the inner loops as users compile them
  'operand-layouts': '3',
  'math': '3', # compares vector code with scalar code
  'host': '1', # unoptimised code has only one instruction set to test
  'nvector': '1',
  'jit': '1',
  'rechunk': '1',
  'tiered-tool': '1',
  'big': '3',
}
# These need gibibytes of memory or disk.
big_tests = ['big', 'rechunk', 'memory']
# These take up to a minute to run on the CPU, so they are in the suite `slow`.
slow_tests = ['big', 'rechunk', 'killed_at_every_step', 'dataset_kills', 'many_files']
# These launch run-time kernels on the GPU from files that the C++ compiler builds.
uses_cuda_memory = ['jit', 'jit-tool']

# Without a GPU, a program from nvcc mostly repeats on the CPU what its twin tests. So only these are built and run:
# the first always, and the second in the suite `slow`. That suite also compiles the kernels of all the others.
fallback_tests = ['process', 'terrain']
slow_fallback_tests = ['core', 'reductions', 'runtime', 'nvector', 'interop', 'tiered', 'dlpack']

cpp = meson.get_compiler('cpp')
python = find_program('python3')
doctest = dependency('doctest', include_type: 'system')
root = meson.project_source_root()
include_flag = '-I' + root / 'include'
check = files('programs/check.py')
sanitized = get_option('b_sanitize') not in ['none', '']
builds = with_cuda ? ['cpp', 'cuda'] : ['cpp']
gpu_tests = get_option('gpu_tests').require(with_cuda, error_message: 'gpu_tests needs nvcc').disable_auto_if(not has_gpu).allowed()

test_env = {
  'OMP_WAIT_POLICY': 'passive', # tests ask for more threads than small machines have
  'ASAN_OPTIONS': 'allocator_may_return_null=1', # one asks for 1 PiB
  'LSAN_OPTIONS': 'suppressions=' + root / 'tests/support/leaks.txt', # LLVM's OpenMP leaks when teams change size
  'UBSAN_OPTIONS': 'halt_on_error=1',
}
test_defaults = {'env': test_env, 'timeout': 900}
add_test_setup('usual', exclude_suites: 'slow', is_default: true)
add_test_setup('all')

tools = {}
foreach name, source : tool_sources
  tools += {
    name: executable(
      name,
      source,
      dependencies: with_cuda and name in uses_cuda_memory ? strata_cuda_dep : strata_dep,
      override_options: ['optimization=' + optimization.get(name, '0')],
    ),
  }
endforeach

# Python tests: each has a script and its arguments. A script that exits with 77 counts as skipped.
misuse = files('misuse/check.py')
syntax_only = cpp.cmd_array() + ['-std=c++20', '-fsyntax-only', include_flag]
python_tests = {
  'misuse-cpp': [misuse, 'cpp', syntax_only],
  'misuse-tiered': [misuse, 'tiered', syntax_only],
}
if with_cuda
  python_tests += {'misuse-cpp-with-cuda': [misuse, 'cpp-with-cuda', syntax_only, '-DSTRATA_CUDA', cuda_header_args]}
endif
if not sanitized
  python_tests += {'scripts': [files('programs/scripts.py')]}
endif
if with_library
  tiered = files('programs/tiered.py')
  jit = files('programs/jit.py')
  datasets = files('datasets/check.py')
  python_tests += {
    'zarr_python': [tiered, 'zarr_python', tools['tiered-tool']],
    'memory': [tiered, 'memory', tools['tiered-tool']],
  }
  foreach name : ['killed_at_random', 'killed_at_every_step', 'endings', 'rivals', 'xarray_groups']
    python_tests += {name: [files('programs/crashes.py'), name, tools['crash-tool']]}
  endforeach
  foreach name : ['numpy_statistics', 'cftime_dates', 'joins', 'many_files', 'written', 'dataset_kills', 'codecs', 'archives', 'shards']
    python_tests += {name: [datasets, name, tools['dataset-tool']]}
  endforeach
  if get_option('examples')
    python_tests += {'calc': [jit, 'calc', examples['calc']]}
  endif
endif

foreach name, arguments : python_tests
  suites = (name in big_tests ? ['big'] : []) + (name in slow_tests ? ['slow'] : [])
  test(name, python, args: arguments, suite: suites, kwargs: test_defaults)
endforeach

# Programs for both compilers, each with the `arguments` of the Python script that runs it, if it needs one.
twins = []

doctest_main = static_library('doctest-main', 'support/main.cpp', dependencies: doctest, override_options: ['optimization=0'])
# GCC takes the files of a unity file for headers, which must not use the types of an unnamed namespace.
unity_args = cpp.get_id() == 'gcc' ? ['-Wno-subobject-linkage'] : []
# Masked elements of a pack are uninitialised on purpose.
quiet = cpp.get_id() == 'gcc' ? ['-Wno-maybe-uninitialized'] : []

foreach name, stems : kernel_tests + host_tests + {'process': ['programs/process']}
  includes = ''
  foreach stem : stems
    includes += '#include "@0@.cpp"\n'.format(meson.current_source_dir() / stem)
  endforeach
  foreach build : name in host_tests ? ['cpp'] : builds
    level = optimization.get(name, '0')
    if level == '3' and name != 'big' and (build == 'cuda' or sanitized)
      level = '1' # the plain build checks what full optimisation does
    endif
    unity = name + (build == 'cpp' ? '-unity.cpp' : '-unity.cu')
    program = executable(
      name in host_tests ? name : name + '-' + build,
      configure_file(input: unity_template, output: unity, configuration: {'INCLUDES': includes}),
      cpp_args: unity_args + (name.endswith('layouts') ? quiet : []) + (name == 'interop' and with_cuda ? cuda_header_args : []),
      cuda_args: cuda_args + ['-DUSE_CUDA', '-Xcompiler=-Wno-subobject-linkage'],
      link_with: name == 'process' ? [] : doctest_main,
      dependencies: [nvector_dep, doctest, with_cuda and name in uses_cuda_memory ? strata_cuda_dep : []],
      override_options: [level == '0' ? unoptimised[build] : 'optimization=' + level],
    )
    if name in host_tests
      suites = (name in big_tests ? ['big'] : []) + (name in slow_tests ? ['slow'] : [])
      test(name, program, workdir: root, suite: suites, priority: 1, kwargs: test_defaults)
    else
      arguments = name == 'process' ? [check, 'process', program, build] : []
      twins += {'name': name, 'build': build, 'program': program, 'arguments': arguments}
    endif
  endforeach
endforeach

foreach build : get_option('examples') ? builds : []
  # The examples with no script check themselves.
  scripts = {'terrain': check, 'flood': check, 'heat': [], 'return_periods': [], 'downscale': []}
  scripts += with_dlpack and not sanitized ? {'dlpack': check} : {}
  scripts += with_library ? {'anomaly': tiered, 'climatology': datasets} : {}
  if with_library
    # On a GPU, the bits of the two compilers' programs differ.
    restarts = build == 'cpp' and mpi.found() ? [examples['cavity_mpi']] : []
    program = examples['cavity-' + build]
    twins += {'name': 'cavity', 'build': build, 'program': program, 'arguments': [files('grid/cavity.py'), program, restarts]}
  endif
  foreach name, script : scripts
    program = examples[name + '-' + build]
    twins += {'name': name, 'build': build, 'program': program, 'arguments': script.length() == 0 ? [] : [script, name, program]}
  endforeach
endforeach

kernels_only = []
foreach twin : twins
  name = twin['name']
  always = twin['build'] == 'cpp' or gpu_tests or name in fallback_tests
  if always or name in slow_fallback_tests
    is_doctest = name in kernel_tests
    is_slow = twin['build'] == 'cpp' ? name in slow_tests : not always
    test(
      name + '-' + twin['build'],
      twin['arguments'].length() == 0 ? twin['program'] : python,
      args: twin['arguments'],
      suite: (name in big_tests ? ['big'] : []) + (is_slow ? ['slow'] : []),
      priority: is_doctest ? 1 : 0,
      is_parallel: name != 'big' or not gpu_tests, # two at once would take 10 GiB
      kwargs: test_defaults + (is_doctest ? {'workdir': root} : {}),
    )
  elif name != 'grid' or not mpi.found() # the MPI tests include those of grids
    kernels_only += twin['program']
  endif
endforeach

subdir('mpi')
subdir('toolkits')

foreach program : kernels_only
  arguments = [check, 'kernels', meson.project_build_root(), program.name()]
  test('kernels-' + program.name(), python, args: arguments, suite: 'slow', kwargs: test_defaults)
endforeach

# These compile as they run, so a sanitizer in this build would add nothing to them. The longest start first.
slow = test_defaults + {'suite': 'slow', 'priority': 2}
foreach build : sanitized ? [] : builds
  in_tree = files('consumers/in_tree.py')
  link = with_library ? ['-L' + fs.parent(libstrata.full_path()), library_links] : []
  test('docs-' + build, python, args: [in_tree, 'docs', build, link], depends: libstrata, kwargs: slow)
  test('subproject-' + build, python, args: [in_tree, 'subproject', build], kwargs: slow)
  if with_library
    side = build == 'cpp' ? 'cpu' : 'gpu'
    test('jit-cache-' + side, python, args: [jit, 'cache', tools['jit-tool'], side], kwargs: slow)
  endif
endforeach

if cpp.get_id() == 'clang' and sanitized
  fuzzers = {'npy_header': []}
  if with_library
    fuzzers += {'zarr': ['../src/store/zarr/metadata/metadata.cpp', '../src/store/codecs/codecs.cpp', '../src/store/codecs/filters.cpp']}
  endif
  foreach name, subjects : fuzzers
    fuzzer = executable(
      'fuzz-' + name,
      ['programs/fuzz_' + name + '.cpp'] + subjects,
      cpp_args: '-fsanitize=fuzzer',
      link_args: '-fsanitize=fuzzer',
      dependencies: [headers_dep, library_deps],
      override_options: ['optimization=1'],
    )
    test('fuzz-' + name, python, args: [check, 'fuzz', name, fuzzer], priority: 1, timeout: 900)
  endforeach
endif

if with_cuda
  test('misuse-nvcc', python, args: [misuse, 'nvcc', nvcc.cmd_array(), cuda_args, include_flag, '-c'], kwargs: slow)
  if with_library
    test('installed', python, args: files('consumers/installed.py'), kwargs: slow + {'timeout': 1800})
  endif

  # Unoptimised, so that inline functions stay symbols that the linker may confuse.
  kernels = static_library(
    'mixed-kernels',
    'programs/mixed_kernels.cu',
    cuda_args: cuda_args,
    dependencies: strata_dep,
    override_options: [unoptimised['cuda']],
  )
  foreach kind, dep : {'plain': strata_dep, 'with-cuda': strata_cuda_dep}
    main = static_library('mixed-' + kind, 'programs/mixed_main.cpp', dependencies: dep, override_options: [unoptimised['cpp']])
    foreach order, halves : {'cpp-first': [main, kernels], 'cu-first': [kernels, main]}
      name = '-'.join(['mixed', kind, order])
      test(name, executable(name, link_whole: halves, link_language: 'cpp', dependencies: strata_cuda_dep))
    endforeach
  endforeach
  test(
    'mixed-types-do-not-link',
    python,
    args: [check, 'mismatch', kernels, cpp.cmd_array(), '-std=c++20', include_flag],
    kwargs: test_defaults,
  )
endif
