slabkit_add_experiment(SOURCES rates.cu)
