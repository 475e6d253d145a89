# Defines slabkit::slabkit over a folder of headers. A checkout and an installed package both call this.
function(slabkit_define_library include_dir)
  if(TARGET slabkit::slabkit)
    return()
  endif()

  # nvcc brings its own CCCL. A host compiler is given the same one where there is a toolkit.
  find_program(SLABKIT_NVCC nvcc HINTS "${CUDAToolkit_ROOT}/bin" PATHS /usr/local/cuda/bin)
  set(toolkits ${CCCL_ROOT} $ENV{CCCL_ROOT})
  foreach(nvcc IN ITEMS ${CMAKE_CUDA_COMPILER} ${SLABKIT_NVCC})
    if(EXISTS "${nvcc}")
      file(REAL_PATH "${nvcc}" nvcc)
      cmake_path(GET nvcc PARENT_PATH bin)
      list(APPEND toolkits "${bin}/..")
    endif()
  endforeach()
  find_path(SLABKIT_CCCL_INCLUDE_DIR cuda/std/version
            HINTS ${toolkits} PATHS /usr/local/cuda PATH_SUFFIXES include/cccl include libcudacxx/include
            DOC "The folder that holds CCCL's cuda/std")
  if(NOT SLABKIT_CCCL_INCLUDE_DIR)
    message(FATAL_ERROR "slabkit needs CCCL 3: install the CUDA Toolkit 13, or set CCCL_ROOT to a copy of CCCL.")
  endif()

  # Imported, so that a user's exported targets may link it. Its warnings show only in slabkit's own build.
  add_library(slabkit::slabkit INTERFACE IMPORTED GLOBAL)
  if(PROJECT_NAME STREQUAL "slabkit" AND PROJECT_IS_TOP_LEVEL)
    set_target_properties(slabkit::slabkit PROPERTIES SYSTEM OFF)
  endif()
  target_include_directories(slabkit::slabkit INTERFACE "${include_dir}")
  target_include_directories(slabkit::slabkit SYSTEM INTERFACE
                             "$<$<COMPILE_LANGUAGE:CXX>:${SLABKIT_CCCL_INCLUDE_DIR}>")
  target_compile_features(slabkit::slabkit INTERFACE cxx_std_20 cuda_std_20)
  set(nvcc_flags --extended-lambda --expt-relaxed-constexpr)
  target_compile_options(slabkit::slabkit INTERFACE "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${nvcc_flags}>")
  # FindThreads would refuse a project whose only language is CUDA.
  target_link_libraries(slabkit::slabkit INTERFACE pthread)
endfunction()
