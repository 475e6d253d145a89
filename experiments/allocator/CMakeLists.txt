slabkit_add_experiment(SOURCES rates.cu map_growth.cu)
