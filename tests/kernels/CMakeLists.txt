slabkit_add_test(backends SOURCES backends.cu BACKENDS gpu cpu simulated)
slabkit_add_test(simulator SOURCES simulated.cu BACKENDS simulated)
slabkit_add_test(flat-kernels SOURCES fill.cu moments.cu BACKENDS gpu cpu)
slabkit_add_test(primitives SOURCES primitives.cu BACKENDS gpu cpu)
