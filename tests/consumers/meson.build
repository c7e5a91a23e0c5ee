project('mixed', 'cpp', default_options: ['cpp_std=c++20'])

nvector = dependency('strata-nvector')

if nvector.get_variable('cuda') == 'true'
  add_languages('cuda', native: false)
  kernels = static_library(
    'kernels',
    import('fs').copyfile('kernels.cpp', 'kernels.cu'),
    cuda_args: nvector.get_variable('cuda_args').split(),
    dependencies: nvector,
  )
  executable('mixed', 'main.cpp', link_with: kernels, link_language: 'cpp', dependencies: dependency('strata-cuda'))
else
  executable('mixed', 'main.cpp', 'kernels.cpp', dependencies: nvector)
endif
