# One line a structure or tuned variant. cmake/register.cmake describes the arguments.
set(slab_paths split split_index split_many_ways merge merge_index merge_unposted lost_lock shared_lock rescan step_right restart)
list(TRANSFORM slab_paths PREPEND slab_map.)
slabkit_register(slab_map slabkit/structures/slab_map.cuh "slabkit::slab_map<Key, Value, Backend, Compare>"
                 TINY "slabkit::slab_map<Key, Value, Backend, Compare, slabkit::tiny_slabs>"
                 PATHS ${slab_paths} slab_map.reread slab_map.append SANITIZE)
slabkit_register(slab_set slabkit/structures/slab_map.cuh "slabkit::slab_set<Key, Backend, Compare>"
                 TINY "slabkit::slab_set<Key, Backend, Compare, slabkit::tiny_slabs>"
                 PATHS ${slab_paths} slab_map.reread SELDOM gpu NO_EXPERIMENTS)
# These two list all keys, in an order that makes the GPU's turn at `struct` fall on the one that is quick to compile.
slabkit_register(slab_multimap slabkit/structures/slab_map.cuh "slabkit::slab_multimap<Key, Value, Backend, Compare>"
                 TINY "slabkit::slab_multimap<Key, Value, Backend, Compare, slabkit::tiny_slabs>" PATHS ${slab_paths}
                 KEYS f32 i32 u32 i64 struct u64 f64 ON_REQUEST)
slabkit_register(sorted_vector slabkit/structures/sorted_vector.cuh "slabkit::sorted_vector<Key, Value, Backend, Compare>"
                 KEYS u32 u64 i32 struct f32 i64 f64)

set(link_paths retry restart already_unlinked erase_lost)
set(tower_paths ${link_paths} left_behind search_postponed left_to_inserter tower_abandoned bridge shortened)
list(TRANSFORM link_paths PREPEND skip_list.)
list(TRANSFORM tower_paths PREPEND skip_list.)
slabkit_register(skip_list slabkit/structures/skip_list.cuh "slabkit::skip_list<Key, Value, Backend, Compare>"
                 TINY "slabkit::skip_list<Key, Value, Backend, Compare, slabkit::tiny_towers>"
                 PATHS ${tower_paths} skip_list.node_unused skip_list.replace_lost LOCK_FREE SANITIZE)
slabkit_register(skip_list_set slabkit/structures/skip_list.cuh "slabkit::skip_list_set<Key, Backend, Compare>"
                 TINY "slabkit::skip_list_set<Key, Backend, Compare, slabkit::tiny_towers>"
                 PATHS ${tower_paths} LOCK_FREE NO_EXPERIMENTS)
slabkit_register(skip_list_multimap slabkit/structures/skip_list.cuh
                 "slabkit::skip_list_multimap<Key, Value, Backend, Compare>"
                 TINY "slabkit::skip_list_multimap<Key, Value, Backend, Compare, slabkit::tiny_towers>"
                 PATHS ${tower_paths} LOCK_FREE SELDOM gpu ON_REQUEST)
slabkit_register(linked_list slabkit/structures/linked_list.cuh "slabkit::linked_list<Key, Value, Backend, Compare>"
                 PATHS ${link_paths} skip_list.node_unused skip_list.replace_lost LOCK_FREE LARGEST 4096 SELDOM gpu)
