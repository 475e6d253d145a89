# The parts that know no backend and register nothing, which the tests link too.
add_library(slabkit_harness STATIC EXCLUDE_FROM_ALL axis.cpp plan.cpp text.cpp)
target_link_libraries(slabkit_harness PRIVATE slabkit_host)

slabkit_add_experiment(SOURCES machine.cu main.cpp runner.cpp LIBRARIES slabkit_harness)

# Nothing in these is timed, and optimizing them would double the time to compile them.
set_source_files_properties(axis.cpp main.cpp plan.cpp runner.cpp PROPERTIES COMPILE_OPTIONS -O0)
