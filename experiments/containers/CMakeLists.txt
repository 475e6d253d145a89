slabkit_add_experiment(SOURCES flat.cu growing.cu)
slabkit_add_experiment(SOURCES thrust.gpu.cu BACKENDS gpu)
