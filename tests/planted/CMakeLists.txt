if(NOT TARGET slabkit_simulated)
  return()
endif()

# The patched headers come first on the include path, so the library itself has no switches.
set(patched "${CMAKE_CURRENT_BINARY_DIR}/include")
file(GLOB_RECURSE headers "${SLABKIT_ROOT}/allocators/*.cuh" "${SLABKIT_ROOT}/structures/*.cuh")
add_custom_command(OUTPUT "${patched}/slabkit/allocators/epochs.cuh"
                   COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/plant.py" "${SLABKIT_ROOT}" "${patched}"
                   DEPENDS plant.py ${headers})

set(NAME planted)
set(HEADER slabkit/structures/slab_map.cuh)
set(TESTED "slabkit::slab_map<Key, Value, Backend, Compare, slabkit::tiny_slabs>")
set(KEY u32)
set(LOCK_FREE false)
set(LARGEST 0)
configure_file(../conformance/registration.cu.in registration.cu @ONLY)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/registration.cu" ../conformance/device.cu
                            PROPERTIES OBJECT_DEPENDS "${patched}/slabkit/allocators/epochs.cuh")

slabkit_add_test(planted SOURCES planted.cpp "${CMAKE_CURRENT_BINARY_DIR}/registration.cu" ../conformance/device.cu
                 BACKENDS simulated LIBRARIES slabkit_driver slabkit_history)
target_include_directories(test-planted-simulated BEFORE PRIVATE "${patched}")
target_compile_options(test-planted-simulated PRIVATE -Wno-misleading-indentation)
