target_sources(slabkit_harness PRIVATE key_file.cpp table.cpp text_keys.cpp)
