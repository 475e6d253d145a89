set(paths slot_lost append_lost replace_lost dead_end unlink)
list(TRANSFORM paths PREPEND slab_hash.)
slabkit_register(slab_hash slab_hash.cuh "slabkit::papers::slab_hash<Key, Value, Backend, Compare>"
                 TINY "slabkit::papers::slab_hash<Key, Value, Backend, Compare, slabkit::papers::tiny_buckets>"
                 KEYS u32 f32 PATHS ${paths} LOCK_FREE SELDOM gpu ON_REQUEST)
