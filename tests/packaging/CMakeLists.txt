slabkit_add_python_test(package test_package.py TIMEOUT 1200 LABELS package)

cmake_path(GET CMAKE_COMMAND PARENT_PATH tools)
set(changes "CXX=set:${CMAKE_CXX_COMPILER}" "CCCL_ROOT=set:${SLABKIT_CCCL_INCLUDE_DIR}" "PATH=path_list_prepend:${tools}"
            "SLABKIT_HAS_SIMULATOR=set:$<TARGET_EXISTS:slabkit_simulated>")
if(TARGET slabkit_gpu)
  list(GET CMAKE_CUDA_ARCHITECTURES 0 architecture)
  list(APPEND changes "CUDACXX=set:${CMAKE_CUDA_COMPILER}" "CUDAARCHS=set:${architecture}")
endif()
set_tests_properties(test-package PROPERTIES ENVIRONMENT_MODIFICATION "${changes}" COST 1000)
