target_sources(slabkit_harness PRIVATE key_file.cpp numbers.cpp table.cpp text_keys.cpp)
