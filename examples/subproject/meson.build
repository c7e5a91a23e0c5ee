project('demo', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])

strata = dependency('strata')

if strata.get_variable('cuda') == 'true'
  add_languages('cuda', native: false)
  executable(
    'demo',
    import('fs').copyfile('demo.cpp', 'demo.cu'),
    cuda_args: strata.get_variable('cuda_args').split(),
    dependencies: strata,
  )
else
  executable('demo', 'demo.cpp', dependencies: strata)
endif
