project(
  'strata',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2'],
)

fs = import('fs')
with_cuda = add_languages('cuda', required: get_option('cuda'), native: false)

unity_template = files('src/unity.in')

if not meson.is_subproject()
  add_project_arguments('-Wpedantic', '-Wshadow', language: 'cpp')
endif

# At level 0 Meson gives nvcc -G, whose kernels are not those that users run. `plain` leaves only host code unoptimised.
unoptimised = {'cpp': 'optimization=0', 'cuda': 'optimization=plain'}
nvcc_options = get_option('optimization') == '0' and not get_option('debug') ? [unoptimised['cuda']] : []

subdir('src')
if not meson.is_subproject()
  subdir('packaging')
endif

with_dlpack = meson.get_compiler('cpp').has_header('dlpack/dlpack.h')

# Strata's own programs; a subproject builds none.
if not meson.is_subproject()
  mpi = dependency('mpi', language: 'cpp', required: get_option('mpi'), include_type: 'system')
endif
foreach part : ['examples', 'bench', 'tests']
  if get_option(part) and not meson.is_subproject()
    subdir(part)
  endif
endforeach
