/* Built as libcuda.so: the preload knows a GPU runtime by its name alone. */
const char shmcoll_test_gpu_runtime[] = "mock";
