slabkit_add_experiment(SOURCES key_file.cpp table.cpp text_keys.cpp)
