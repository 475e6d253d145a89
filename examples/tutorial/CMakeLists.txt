# The project that docs/adding.md builds. It is no part of slabkit's own build, so a copy can start yours.
cmake_minimum_required(VERSION 4.4)
project(tutorial LANGUAGES CXX)

find_package(slabkit REQUIRED COMPONENTS kit)

slabkit_register(chain_map chain_map.cuh "tutorial::chain_map<Key, Value, Backend>" KEYS u32 LARGEST 32768)
slabkit_add_experiment(SOURCES toggle.cu)

# The first attempt. CTest passes it only if the simulator catches its race.
slabkit_register(racy_map racy_map.cuh "tutorial::racy_map<Key, Value, Backend>" KEYS u32 BACKENDS simulated)
if(TEST test-racy_map-u32-simulated)
  set_tests_properties(test-racy_map-u32-simulated PROPERTIES PASS_REGULAR_EXPRESSION "stored twice\nseed ")
endif()
slabkit_add_test(same_key SOURCES same_key.cu BACKENDS simulated)
if(TARGET test-same_key-simulated)
  target_compile_options(test-same_key-simulated PRIVATE -g)  # So that addr2line can read its trace.
endif()
