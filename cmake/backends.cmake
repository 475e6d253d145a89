# One interface target a backend, slabkit_gpu, slabkit_cpu and slabkit_simulated, where this machine can build it.
# slabkit_host is for code that has no backend.

enable_language(CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "slabkit's tests and experiments need GCC 16, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX.")
endif()
# There are no modules, and looking for them preprocesses every source once more.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(slabkit_host INTERFACE)
target_link_libraries(slabkit_host INTERFACE slabkit::slabkit)
target_compile_features(slabkit_host INTERFACE cxx_std_23)
target_compile_options(slabkit_host INTERFACE
                       "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>"
                       "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall>")

function(_slabkit_add_backend backend)
  add_library(slabkit_${backend} INTERFACE)
  target_compile_definitions(slabkit_${backend} INTERFACE SLABKIT_BACKEND=slabkit::${backend})
  target_link_libraries(slabkit_${backend} INTERFACE slabkit_host ${ARGN})
endfunction()

function(_slabkit_lack_backend backend reason)
  message(STATUS "slabkit: the ${backend} backend is not built: ${reason}")
  set_property(GLOBAL PROPERTY slabkit_lacks_${backend} "${reason}")
endfunction()

if("cpu" IN_LIST SLABKIT_BACKENDS)
  _slabkit_add_backend(cpu)
endif()

if("gpu" IN_LIST SLABKIT_BACKENDS)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX} AND SLABKIT_NVCC)
    set(CMAKE_CUDA_COMPILER "${SLABKIT_NVCC}" CACHE FILEPATH "The CUDA compiler")
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPU architectures to build for")
    endif()
    if(NOT DEFINED CMAKE_CUDA_STANDARD)
      set(CMAKE_CUDA_STANDARD 20)  # The last that CUDA 13.0 knows.
    endif()
    enable_language(CUDA)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
      message(FATAL_ERROR "The gpu backend needs CUDA 13, and ${CMAKE_CUDA_COMPILER} is "
                          "${CMAKE_CUDA_COMPILER_VERSION}. Set CUDACXX, or leave gpu out of SLABKIT_BACKENDS.")
    endif()
    _slabkit_add_backend(gpu)
  else()
    _slabkit_lack_backend(gpu "there is no nvcc")
  endif()
endif()

if("simulated" IN_LIST SLABKIT_BACKENDS AND SLABKIT_BUILD_TESTS)
  find_package(Boost CONFIG QUIET COMPONENTS context GLOBAL)
  if(TARGET Boost::context)
    file(GLOB slabkit_simulator_sources CONFIGURE_DEPENDS "${SLABKIT_ROOT}/kernels/simulated/*.cpp")
    _slabkit_add_backend(simulated Boost::context)
    target_compile_definitions(slabkit_simulated INTERFACE SLABKIT_SIMULATED)
    add_library(slabkit_simulator STATIC EXCLUDE_FROM_ALL ${slabkit_simulator_sources})
    add_library(slabkit::simulator ALIAS slabkit_simulator)
    # The simulator tells the branches of a warp apart by their call stacks.
    target_compile_options(slabkit_simulator PRIVATE -O2 PUBLIC -fno-omit-frame-pointer)
    target_link_libraries(slabkit_simulator PUBLIC slabkit::slabkit Boost::context PRIVATE slabkit_host)
    target_link_libraries(slabkit_simulated INTERFACE slabkit_simulator)
  else()
    _slabkit_lack_backend(simulated "the Boost.Context library is not installed")
  endif()
endif()
