slabkit_register(gpu_lsm gpu_lsm.cuh "slabkit::papers::gpu_lsm<Key, Value, Backend, Compare>"
                 KEYS u32 struct i64 u64 i32 SELDOM gpu simulated ON_REQUEST)
