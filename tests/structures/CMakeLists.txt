slabkit_add_test(containers SOURCES containers/ring_bank.cu containers/sequences.cu containers/vector_bank.cu
                 BACKENDS gpu cpu simulated LIBRARIES slabkit_history)
slabkit_add_test(sorted-vector SOURCES sorted_vector.cu BACKENDS gpu cpu simulated)
slabkit_add_test(slab-lines SOURCES slab_lines.cu BACKENDS simulated)
slabkit_add_test(skip-list-internals SOURCES skip_list.cu BACKENDS cpu)
# Only the simulator makes the race of the first certain, and the runs of the second short.
set(backends simulated)
if(SLABKIT_EXHAUSTIVE)
  list(APPEND backends gpu cpu)
endif()
slabkit_add_test(multimap-batches SOURCES multimap_batches.cu BACKENDS ${backends})
slabkit_add_test(long-runs SOURCES long_runs.cu BACKENDS ${backends})
