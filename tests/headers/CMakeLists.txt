# Every public header compiles alone, and in two translation units of one program. The build itself is the check.
#
# By default nvcc takes the headers all together, in two units that share the architectures between them.
# SLABKIT_EXHAUSTIVE also gives it each header alone on each architecture.
set(patterns kernels/*.cuh allocators/*.cuh structures/*.cuh)
list(TRANSFORM patterns PREPEND "${SLABKIT_ROOT}/")
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${SLABKIT_ROOT}" ${patterns})

set(gpu_architectures 75-real 80-real 90-real 100-real)

foreach(backend IN ITEMS cpu gpu)
  if(NOT TARGET slabkit_${backend})
    continue()
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${backend}")
  set(own ${headers})
  if(backend STREQUAL "gpu" OR NOT TARGET slabkit_simulated)
    list(REMOVE_ITEM own kernels/simulated.cuh)
  endif()
  set(everything "")
  set(alone "")
  foreach(header IN LISTS own)
    string(APPEND everything "#include <slabkit/${header}>\n")
    file(CONFIGURE OUTPUT "${folder}/${header}.cu" CONTENT "#include <slabkit/${header}>\n")
    list(APPEND alone "${folder}/${header}.cu")
  endforeach()
  foreach(unit IN ITEMS first second)
    file(CONFIGURE OUTPUT "${folder}/${unit}.cu" CONTENT "${everything}")
  endforeach()

  if(backend STREQUAL "cpu")
    slabkit_add_program(headers SOURCES main.cpp optimised.cu ${alone} "${folder}/first.cu" BACKENDS cpu)
    target_compile_options(headers-cpu PRIVATE -O0)
    set_source_files_properties(optimised.cu PROPERTIES COMPILE_OPTIONS "-O3;-DNDEBUG")
    continue()
  endif()

  # Templates meet an architecture only when they are used.
  slabkit_add_program(headers SOURCES main.cpp BACKENDS gpu)
  foreach(unit IN ITEMS first second)
    file(CONFIGURE OUTPUT "${folder}/${unit}_use.cu"
         CONTENT "#include \"${unit}.cu\"\n#include \"${SLABKIT_ROOT}/tests/packaging/consumer/round_trip.cuh\"\n")
    list(POP_FRONT gpu_architectures one another)
    add_library(headers-${unit} OBJECT "${folder}/${unit}_use.cu")
    set_target_properties(headers-${unit} PROPERTIES CUDA_ARCHITECTURES "${one};${another}")
    target_link_libraries(headers-${unit} PRIVATE slabkit_gpu)
    target_link_libraries(headers-gpu PRIVATE headers-${unit})
    list(APPEND gpu_architectures ${one} ${another})
  endforeach()
  if(SLABKIT_EXHAUSTIVE)
    target_sources(headers-gpu PRIVATE ${alone})
    set_target_properties(headers-gpu PROPERTIES CUDA_ARCHITECTURES "${gpu_architectures}")
  endif()
endforeach()

slabkit_add_python_test(missing_calls test_missing_calls.py COMPILERS)
slabkit_add_python_test(system_toolkit test_system_toolkit.py COMPILERS)
