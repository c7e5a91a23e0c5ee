if not mpi.found()
  subdir_done()
endif

ranks = files('../programs/ranks.py')
stems = ['halo_test', 'reduce_test'] + (with_library ? ['files_test'] : [])
mpi_main = static_library('mpi-main', 'main.cpp', dependencies: [doctest, mpi, headers_dep])
mpi_env = test_env + {'ASAN_OPTIONS': test_env['ASAN_OPTIONS'] + ':detect_leaks=0'} # Open MPI leaks

foreach build : builds
  list = []
  foreach stem : stems
    list += build == 'cpp' ? files(stem + '.cpp') : fs.copyfile(stem + '.cpp', stem + '.cu')
  endforeach
  program = executable(
    'mpi-' + build,
    list,
    cuda_args: cuda_args,
    link_with: mpi_main,
    dependencies: [strata_dep, doctest, mpi],
    override_options: [build == 'cpp' and sanitized ? 'optimization=0' : 'optimization=1'],
  )
  foreach count : ['1', '2', '3', '4', '6']
    test(f'mpi-@build@-@count@', python, args: [ranks, 'run', count, program], env: mpi_env, timeout: 600, suite: 'mpi')
  endforeach
  if get_option('examples') and with_library
    test('heat_mpi-' + build, python, args: [ranks, 'heat', examples['heat_mpi-' + build]], env: mpi_env, timeout: 600, suite: 'mpi')
  endif
endforeach
