#include "mpi/ch4/lock.h"

_Thread_local bool MPIDI_SHMCOLL_unlocked;
