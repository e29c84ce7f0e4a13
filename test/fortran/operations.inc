! Every collective, many of them in place. Included once for each form:
! CALL(name) is the function's name in that form, and ENDING its last arguments.
    integer, asynchronous :: mine(n), result(n)
    integer, asynchronous :: counts(0:last), starts(0:last), own(0:last), zeros(0:last)
    HANDLE(MPI_Datatype), asynchronous :: types(0:last)
    integer :: total(n), by_rank(ranks), uneven(ranks * (ranks + 1) / 2), j, k

    mine = ramp(1, rank)
    total = ramp(ranks, ranks * last / 2)
    ! The first element of each rank's `mine`; and the first j + 1 of rank j's, last rank first.
    by_rank = [(j + 1, j = 0, last)]
    uneven = [((k + j, k = 1, j + 1), j = last, 0, -1)]
    counts = by_rank
    starts = [(sum(counts(j + 1:)), j = 0, last)]

    call CALL(barrier)(comm, ENDING)
    call check('Barrier', mine(:0), result)
    result = mine
    call CALL(bcast)(result, n, MPI_INTEGER, last, comm, ENDING)
    call check('Bcast', ramp(1, last), result)

    call CALL(reduce)(mine, result, n, MPI_INTEGER, MPI_SUM, last, comm, ENDING)
    call check('Reduce', total(:merge(n, 0, rank == last)), result)
    result = mine
    if (rank == 0) then
        call CALL(reduce)(MPI_IN_PLACE, result, n, MPI_INTEGER, MPI_SUM, 0, comm, ENDING)
    else
        call CALL(reduce)(mine, result, n, MPI_INTEGER, MPI_SUM, 0, comm, ENDING)
    end if
    call check('Reduce', merge(total, mine, rank == 0), result)

    call CALL(allreduce)(mine, result, n, MPI_INTEGER, MPI_SUM, comm, ENDING)
    call check('Allreduce', total, result)
    result = mine
    call CALL(allreduce)(MPI_IN_PLACE, result, n, MPI_INTEGER, MPI_SUM, comm, ENDING)
    call check('Allreduce', total, result)

    call CALL(reduce_scatter_block)(mine, result, 2, MPI_INTEGER, MPI_SUM, comm, ENDING)
    call check('Reduce_scatter_block', total(2 * rank + 1:2 * rank + 2), result)
    result = mine
    call CALL(reduce_scatter)(MPI_IN_PLACE, result, counts, MPI_INTEGER, MPI_SUM, comm, ENDING)
    call check('Reduce_scatter', total(sum(counts(:rank - 1)) + 1:sum(counts(:rank))), result)

    ! Intel MPI 2021.17 crashes by itself on MPI_Iexscan in place.
    result = mine
    call CALL(scan)(MPI_IN_PLACE, result, n, MPI_INTEGER, MPI_MIN, comm, ENDING)
    call check('Scan', ramp(1, 0), result)
    call CALL(exscan)(mine, result, n, MPI_INTEGER, MPI_MAX, comm, ENDING)
    call check('Exscan', mine(:merge(n, 0, rank > 0)) - 1, result)

    call CALL(gather)(mine, 1, MPI_INTEGER, result, 1, MPI_INTEGER, last, comm, ENDING)
    call check('Gather', by_rank(:merge(ranks, 0, rank == last)), result)
    if (rank == last) then
        result(:ranks) = mine(:ranks)
        call CALL(gatherv)(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, &
                           result, counts, starts, MPI_INTEGER, last, comm, ENDING)
    else
        call CALL(gatherv)(mine, rank + 1, MPI_INTEGER, &
                           result, counts, starts, MPI_INTEGER, last, comm, ENDING)
    end if
    call check('Gatherv', uneven(:merge(size(uneven), 0, rank == last)), result)

    ! Here MPI_IN_PLACE is the second buffer.
    if (rank == 0) then
        call CALL(scatter)(mine, 1, MPI_INTEGER, MPI_IN_PLACE, 1, MPI_INTEGER, 0, comm, ENDING)
    else
        call CALL(scatter)(mine, 1, MPI_INTEGER, result, 1, MPI_INTEGER, 0, comm, ENDING)
    end if
    call check('Scatter', [merge(spoilt, rank + 1, rank == 0)], result)
    call CALL(scatterv)(mine, counts, starts, MPI_INTEGER, &
                        result, rank + 1, MPI_INTEGER, 0, comm, ENDING)
    call check('Scatterv', [(starts(rank) + k, k = 1, rank + 1)], result)

    result(rank + 1) = mine(1)
    call CALL(allgather)(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, result, 1, MPI_INTEGER, comm, ENDING)
    call check('Allgather', by_rank, result)
    call CALL(allgatherv)(mine, rank + 1, MPI_INTEGER, &
                          result, counts, starts, MPI_INTEGER, comm, ENDING)
    call check('Allgatherv', uneven, result)

    result = 100 * rank + mine
    call CALL(alltoall)(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, result, 1, MPI_INTEGER, comm, ENDING)
    call check('Alltoall', [(101 * j + rank + 1, j = 0, last)], result)
    own = rank + 1
    zeros = 0
    call CALL(alltoallv)(mine, own, zeros, MPI_INTEGER, &
                         result, counts, starts, MPI_INTEGER, comm, ENDING)
    call check('Alltoallv', uneven, result)
    types = MPI_INTEGER
    starts = starts * storage_size(rank) / 8
    call CALL(alltoallw)(mine, own, zeros, types, result, counts, starts, types, comm, ENDING)
    call check('Alltoallw', uneven, result)
#undef CALL
#undef ENDING
