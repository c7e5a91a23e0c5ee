# NAME is built by the C++ compiler, and NAME-cuda from the same source by nvcc.
examples = {}
foreach name : ['terrain', 'heat', 'return_periods', 'downscale'] + (with_library ? ['anomaly'] : [])
  source = files(name / name + '.cpp')
  examples += {name + '-cpp': executable(name, source, dependencies: strata_dep)}
  if with_cuda
    examples += {
      name + '-cuda': executable(
        name + '-cuda',
        fs.copyfile(source[0], name + '.cu'),
        cuda_args: cuda_args,
        dependencies: strata_dep,
      ),
    }
  endif
endforeach

if with_dlpack
  source = files('dlpack/share.cpp')
  examples += {'dlpack-cpp': shared_library('share', source, dependencies: headers_dep)}
  if with_cuda
    source = fs.copyfile(source[0], 'share.cu')
    examples += {'dlpack-cuda': shared_library('share-cuda', source, cuda_args: cuda_args, dependencies: headers_dep)}
  endif
endif
