if not mpi.found()
  subdir_done()
endif

ranks = files('../programs/ranks.py')
stems = ['halo_test', 'reduce_test', 'evolve_test', 'grid_test'] + (with_library ? ['files_test'] : [])
mpi_env = test_env + {'ASAN_OPTIONS': test_env['ASAN_OPTIONS'] + ':detect_leaks=0'} # Open MPI leaks
mpi_defaults = test_defaults + {'env': mpi_env, 'suite': 'mpi'}
mpi_main = static_library('mpi-main', 'main.cpp', dependencies: [doctest, mpi, headers_dep], override_options: ['optimization=0'])

includes = ''
foreach stem : stems
  includes += '#include "@0@.cpp"\n'.format(meson.current_source_dir() / stem)
endforeach

foreach build : builds
  unity = build == 'cpp' ? 'mpi-unity.cpp' : 'mpi-unity.cu'
  program = executable(
    'mpi-' + build,
    configure_file(input: unity_template, output: unity, configuration: {'INCLUDES': includes}),
    cpp_args: unity_args,
    cuda_args: cuda_args + ['-Xcompiler=-Wno-subobject-linkage'],
    link_with: mpi_main,
    dependencies: [strata_dep, doctest, mpi],
    override_options: [unoptimised[build]],
  )
  heat = get_option('examples') and with_library ? [examples['heat_mpi-' + build]] : []
  if build == 'cuda' and not gpu_tests
    test('mpi-cuda-2', python, args: [ranks, 'run', '2', program], kwargs: mpi_defaults + {'suite': ['mpi', 'slow']})
    kernels_only += heat
    continue
  endif
  foreach count : ['1', '2', '3', '4', '5', '6']
    test(f'mpi-@build@-@count@', python, args: [ranks, 'run', count, program], kwargs: mpi_defaults)
  endforeach
  # Shared memory copies small messages at once, which can hide a buffer that is reused too early.
  test(f'mpi-@build@-tcp', python, args: [ranks, 'run_over_tcp', '4', program], kwargs: mpi_defaults)
  foreach example : heat
    test('heat_mpi-' + build, python, args: [ranks, 'heat', example], kwargs: mpi_defaults)
  endforeach
endforeach
