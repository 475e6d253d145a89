# Each NAME.cu is built for the gpu and cpu backends, and each NAME.gpu.cu for the gpu alone. tutorial/ is a project of
# its own, which tests/packaging builds.
file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(source MATCHES "\\.gpu\\.cu$")
    slabkit_add_example(${name} "${source}" BACKENDS gpu)
  elseif(name STREQUAL "tour" AND NOT SLABKIT_EXHAUSTIVE)  # nvcc is slow on it, and the others make the same calls.
    slabkit_add_example(${name} "${source}" BACKENDS cpu)
  else()
    slabkit_add_example(${name} "${source}")
  endif()
endforeach()
