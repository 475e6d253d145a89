# A researcher's project: a structure and an experiment of its own, on the installed package.
cmake_minimum_required(VERSION 3.25)
project(research LANGUAGES CXX)

find_package(slabkit REQUIRED COMPONENTS kit)

slabkit_register(my_map my_map.cuh "research::my_map<Key, Value, Backend, Compare>" KEYS u32)
slabkit_add_experiment(SOURCES my_experiment.cu)
