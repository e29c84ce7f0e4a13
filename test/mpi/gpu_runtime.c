/* Built twice. As libze_loader.so it is a GPU's runtime that is merely loaded, as hwloc's plug-in
 * does. As gpu_aware.so it makes the host say that it accepts a GPU's buffers. */
int MPIX_Query_cuda_support(void);
int zeInit(int flags);

#ifdef GPU_AWARE
int MPIX_Query_cuda_support(void)
{
    return 1;
}
#else
int zeInit(int flags)
{
    return flags;
}
#endif
