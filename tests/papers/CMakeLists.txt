slabkit_add_python_test(verdicts test_verdicts.py)

if(TARGET experiments-cpu AND "u32" IN_LIST SLABKIT_EXPERIMENT_KEYS
   AND NOT SLABKIT_EXPERIMENT_STRUCTURES AND NOT SLABKIT_EXPERIMENT_FOLDERS)
  slabkit_add_experiment(SOURCES on_request.cu)
  slabkit_add_python_test(reproduce test_reproduce.py DEPENDS experiments-cpu)
endif()
