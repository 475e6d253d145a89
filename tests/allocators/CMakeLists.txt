slabkit_add_test(allocator SOURCES slab_allocator.cu reclamation.cu BACKENDS gpu cpu simulated SANITIZE)
slabkit_add_test(allocator-launches SOURCES launches.gpu.cu BACKENDS gpu)
slabkit_add_test(allocator-schedules SOURCES schedules.cu BACKENDS simulated)
