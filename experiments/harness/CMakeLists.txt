slabkit_add_experiment(SOURCES axis.cpp machine.cu main.cpp plan.cpp runner.cpp text.cpp)
