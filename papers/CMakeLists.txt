# The workloads share one translation unit, since parsing the harness's headers is most of the cost of each.
if(NOT SLABKIT_EXPERIMENT_FOLDERS OR "papers" IN_LIST SLABKIT_EXPERIMENT_FOLDERS)
  slabkit_add_experiment(SOURCES workloads.cu)
endif()
