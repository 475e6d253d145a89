cmake_minimum_required(VERSION 4.4)
project(slabkit VERSION 0.1.0 DESCRIPTION "Concurrent GPU data structures" LANGUAGES NONE)

option(SLABKIT_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(SLABKIT_BUILD_EXPERIMENTS "Build the experiments" ${PROJECT_IS_TOP_LEVEL})

include(cmake/library.cmake)
slabkit_define_library("${PROJECT_SOURCE_DIR}/include")

if(SLABKIT_BUILD_TESTS OR SLABKIT_BUILD_EXPERIMENTS)
  include(cmake/kit.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()
