terrain_source = files('terrain/terrain.cpp')
terrains = {'cpp': executable('terrain', terrain_source, dependencies: strata_dep)}
if with_cuda
  terrains += {
    'cuda': executable(
      'terrain-cuda',
      fs.copyfile(terrain_source[0], 'terrain.cu'),
      cuda_args: cuda_args,
      dependencies: strata_dep,
    ),
  }
endif
