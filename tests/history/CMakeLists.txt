slabkit_add_test(history SOURCES tests.cpp LIBRARIES slabkit_history)
