# A user's project. LANGUAGE is CUDA or CXX. With a REPOSITORY it fetches slabkit, and otherwise finds it installed.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES ${LANGUAGE})

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(slabkit GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(slabkit)
else()
  find_package(slabkit 0.1 REQUIRED)
endif()

add_executable(consumer main.cu)
target_link_libraries(consumer PRIVATE slabkit::slabkit)
set_source_files_properties(main.cu PROPERTIES LANGUAGE ${LANGUAGE})
target_compile_definitions(consumer PRIVATE SLABKIT_BACKEND=slabkit::$<IF:$<COMPILE_LANGUAGE:CUDA>,gpu,cpu>)
