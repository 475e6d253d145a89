# The tests and the experiments, with the functions that add to them. A separate project gets the same from
# find_package(slabkit COMPONENTS kit).
include_guard(GLOBAL)

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH slabkit_root)
set(SLABKIT_ROOT "${slabkit_root}" CACHE INTERNAL "")

option(SLABKIT_BUILD_TESTS "Build the tests and the examples" ON)
option(SLABKIT_BUILD_EXPERIMENTS "Build the experiments" ON)
option(SLABKIT_EXHAUSTIVE "Test every structure with every key type, and every header on every architecture" OFF)
set(SLABKIT_BACKENDS "gpu;cpu;simulated" CACHE STRING "The backends to build, where their tools are present")
set(SLABKIT_EXPERIMENT_KEYS "u32;u64;i32;i64;f32;f64" CACHE STRING "The key types that the experiments are built for")
set(SLABKIT_TEST_TIMEOUT 300 CACHE STRING "The seconds that a test may take, unless it sets its own limit")

include("${CMAKE_CURRENT_LIST_DIR}/backends.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/programs.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/register.cmake")

# Adds `folder` if it has a CMakeLists.txt, and otherwise each of its subfolders that has one.
function(_slabkit_add_folder folder)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${SLABKIT_ROOT}" "${SLABKIT_ROOT}/${folder}/CMakeLists.txt")
  if(NOT lists)
    file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${SLABKIT_ROOT}" "${SLABKIT_ROOT}/${folder}/*/CMakeLists.txt")
  endif()
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH path)
    add_subdirectory("${SLABKIT_ROOT}/${path}" "${CMAKE_CURRENT_BINARY_DIR}/${path}")
  endforeach()
endfunction()

if(SLABKIT_BUILD_TESTS)
  enable_testing()
  find_package(doctest REQUIRED GLOBAL)
  find_package(Python3 REQUIRED COMPONENTS Interpreter GLOBAL)
  add_library(slabkit_test_support OBJECT "${SLABKIT_ROOT}/tests/support/main.cpp")
  target_link_libraries(slabkit_test_support PUBLIC slabkit_host doctest::doctest ${CMAKE_DL_LIBS})
  file(GLOB slabkit_conformance CONFIGURE_DEPENDS "${SLABKIT_ROOT}/tests/conformance/conformance.cmake")
  if(slabkit_conformance)
    include("${slabkit_conformance}")
  endif()
endif()

if(SLABKIT_BUILD_EXPERIMENTS)
  foreach(package IN ITEMS benchmark CLI11 fmt nlohmann_json)
    find_package(${package} REQUIRED GLOBAL)
  endforeach()
  add_library(slabkit_harness_dependencies INTERFACE)
  target_link_libraries(slabkit_harness_dependencies INTERFACE
                        benchmark::benchmark CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
  _slabkit_add_folder(experiments)
endif()

if(SLABKIT_BUILD_TESTS)
  _slabkit_add_folder(tests)
  _slabkit_add_folder(examples)
endif()

include("${SLABKIT_ROOT}/structures/registry.cmake")
_slabkit_add_folder(papers)
