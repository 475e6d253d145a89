# One line a structure or tuned variant. cmake/register.cmake describes the arguments.
set(slab_paths split split_index merge merge_index merge_unposted lost_lock shared_lock reread rescan step_right restart)
list(TRANSFORM slab_paths PREPEND slab_map.)
slabkit_register(slab_map slabkit/structures/slab_map.cuh "slabkit::slab_map<Key, Value, Backend, Compare>"
                 TINY "slabkit::slab_map<Key, Value, Backend, Compare, slabkit::tiny_slabs>" PATHS ${slab_paths} SANITIZE)
slabkit_register(slab_set slabkit/structures/slab_map.cuh "slabkit::slab_set<Key, Backend, Compare>"
                 TINY "slabkit::slab_set<Key, Backend, Compare, slabkit::tiny_slabs>" PATHS ${slab_paths} NO_EXPERIMENTS)
slabkit_register(slab_multimap slabkit/structures/slab_map.cuh "slabkit::slab_multimap<Key, Value, Backend, Compare>"
                 TINY "slabkit::slab_multimap<Key, Value, Backend, Compare, slabkit::tiny_slabs>" PATHS ${slab_paths}
                 NO_EXPERIMENTS)
slabkit_register(sorted_vector slabkit/structures/sorted_vector.cuh "slabkit::sorted_vector<Key, Value, Backend, Compare>")
