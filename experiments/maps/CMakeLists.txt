target_sources(slabkit_harness PRIVATE workload.cpp)
slabkit_add_experiment(SOURCES experiments.cpp presets.cpp)

foreach(KEY IN LISTS SLABKIT_EXPERIMENT_KEYS)
  if(NOT KEY MATCHES "^([uif](32|64)|wide)$")
    message(FATAL_ERROR "SLABKIT_EXPERIMENT_KEYS: '${KEY}' is not one of u32, u64, i32, i64, f32, f64 and wide.")
  endif()
  configure_file(trials.cu.in trials.${KEY}.cu @ONLY)
  slabkit_add_experiment(SOURCES "${CMAKE_CURRENT_BINARY_DIR}/trials.${KEY}.cu")
endforeach()

slabkit_register(std_map slabkit/experiments/maps/std_map.cuh "slabkit::experiments::std_map<Key, Value>"
                 BACKENDS cpu NO_TESTS)
