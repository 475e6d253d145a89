slabkit_add_test(backends SOURCES backends.cu BACKENDS gpu cpu simulated)
slabkit_add_test(simulator SOURCES simulated.cu BACKENDS simulated)
