! Built once for each binding. Like the C tests, it checks its own results, and rank 0 prints the
! path that each collective call should take.
#include "binding.inc"

program collectives
    use, intrinsic :: iso_fortran_env, only: error_unit
    USE_MPI
    implicit none
    INCLUDE_MPI

    interface
        subroutine rank_in_c() bind(C, name="shmcoll_test_rank_in_c")
        end subroutine
        logical(c_bool) function host_has_hook() bind(C, name="shmcoll_test_host_has_hook")
            use, intrinsic :: iso_c_binding, only: c_bool
        end function
        logical(c_bool) function host_keeps_uneven_requests() &
                bind(C, name="shmcoll_test_host_keeps_uneven_requests")
            use, intrinsic :: iso_c_binding, only: c_bool
        end function
    end interface

    integer, parameter :: n = 1000, spoilt = -1
    character(len=32) :: scenario, language
    character(len=16) :: path = 'shm'
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Request) :: request
    integer :: rank, ranks, last, provided, ierror, i

    call get_command_argument(1, scenario)
    call get_environment_variable('TEST_LANGUAGE', language)
    if (language == 'c') then
        call rank_in_c()
        stop
    end if

    if (scenario == 'bottom') then
        call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierror)
    else
        call MPI_Init(ierror)
    end if
    comm = MPI_COMM_WORLD
    request = MPI_REQUEST_NULL
    call MPI_Comm_rank(comm, rank, ierror)
    call MPI_Comm_size(comm, ranks, ierror)
    last = ranks - 1

    select case (scenario)
    case ('values')
        call both_forms()
        call fortran_types()
        call user_operation()
        call invalid_root()
    case ('host')
        path = 'limit'
        call both_forms()
        call bottom()
    case ('bottom')
        call bottom()
    case ('mixed')
        call mixed()
    case default
        call require(.false., 'no such scenario')
    end select

    call MPI_Finalize(ierror)
    if (rank == 0) print '(a)', 'finished'

contains

    subroutine require(condition, what)
        logical, intent(in) :: condition
        character(len=*), intent(in) :: what
        if (condition) return
        write (error_unit, '(a, i0, 2a)') 'rank ', rank, ': ', what
        error stop 1
    end subroutine

    subroutine announce(name)
        character(len=*), intent(in) :: name
        character(len=len(path)) :: taken
        taken = path
        if (name(1:1) == 'I' .and. host_keeps_uneven_requests() .and. &
            (scan(name(len(name):), 'vw') > 0 .or. name == 'IReduce_scatter')) taken = 'host-request'
        if (rank == 0) print '(4a)', 'call MPI_', name, ' ', trim(taken)
    end subroutine

    ! Follows each call that should succeed.
    subroutine confirm(name, right)
        character(len=*), intent(in) :: name
        logical, intent(in) :: right
        call announce(name)
        call require(ierror == MPI_SUCCESS, name // ' failed')
        call require(right, name // ' gave a wrong result')
        ierror = -1
    end subroutine

    ! Waits if the call made a request, compares the start of `result`, and spoils it for the next.
    subroutine check(name, expected, result)
        character(len=*), intent(in) :: name
        integer, intent(in) :: expected(:)
        integer, intent(inout), asynchronous :: result(:)
        character(len=:), allocatable :: form
        form = ''
        if (ierror == MPI_SUCCESS .and. request /= MPI_REQUEST_NULL) then
            form = 'I'
            call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
        end if
        call confirm(form // name, all(result(:size(expected)) == expected))
        result = spoilt
    end subroutine

    pure function ramp(step, start)
        integer, intent(in) :: step, start
        integer :: ramp(n), j
        ramp = [(step * j + start, j = 1, n)]
    end function

    subroutine blocking()
#define CALL(name) MPI_/**/name
#define ENDING ierror
#include "operations.inc"
    end subroutine

    subroutine nonblocking()
#define CALL(name) MPI_I/**/name
#define ENDING request, ierror
#include "operations.inc"
    end subroutine

    subroutine both_forms()
        character(len=len(path)) :: usual
        usual = path
        call blocking()
        if (.not. host_has_hook()) path = 'no-hook'
        call nonblocking()
        path = usual
    end subroutine

    subroutine fortran_types()
        logical :: flags(3)
        double precision :: pair(2)
        complex :: number
        character(len=5) :: text

        flags = [.true., rank == last, .false.]
        call MPI_Allreduce(MPI_IN_PLACE, flags, 3, MPI_LOGICAL, MPI_LOR, comm, ierror)
        call confirm('Allreduce', all(flags .eqv. [.true., .true., .false.]))
        pair = [dble(min(rank, 1)), dble(rank)]
        call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, comm, ierror)
        call confirm('Allreduce', all(pair == 1))
        number = (0, 1)
        call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_COMPLEX, MPI_PROD, comm, ierror)
        call confirm('Allreduce', number == (0, 1)**ranks)
        text = merge('hello', '     ', rank == 0)
        call MPI_Bcast(text, len(text), MPI_CHARACTER, 0, comm, ierror)
        call confirm('Bcast', text == 'hello')
    end subroutine

    subroutine user_operation()
#ifdef BINDING_mpi_f08
        procedure(MPI_User_function) :: keep_left
#else
        external :: keep_left
#endif
        HANDLE(MPI_Op) :: op
        integer :: values(n)
        call MPI_Op_create(keep_left, .false., op, ierror)
        values = ramp(1, rank)
        call MPI_Allreduce(MPI_IN_PLACE, values, n, MPI_INTEGER, op, comm, ierror)
        call confirm('Allreduce', all(values == ramp(1, 0)))
        call MPI_Op_free(op, ierror)
        call require(op == MPI_OP_NULL, 'the operation was not freed')
    end subroutine

    subroutine invalid_root()
        integer :: value, code, error_class
        call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN, ierror)
        path = 'invalid'
        call announce('Bcast')
        call MPI_Bcast(value, 1, MPI_INTEGER, ranks, comm, code)
        call MPI_Error_class(code, error_class, ierror)
        call require(error_class == MPI_ERR_ROOT, 'a wrong root was not reported')
    end subroutine

    ! Two arrays, described by their addresses.
    subroutine bottom()
        integer, volatile :: integers(n)
        double precision, volatile :: reals(3)
        integer(MPI_ADDRESS_KIND) :: addresses(2)
        HANDLE(MPI_Datatype) :: both

        integers = ramp(1, rank)
        reals = rank + 0.5d0
        call MPI_Get_address(integers, addresses(1), ierror)
        call MPI_Get_address(reals, addresses(2), ierror)
        call MPI_Type_create_struct(2, [n, 3], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], &
                                    both, ierror)
        call MPI_Type_commit(both, ierror)
        call MPI_Bcast(MPI_BOTTOM, 1, both, last, comm, ierror)
        call confirm('Bcast', all(integers == ramp(1, last)) .and. all(reals == last + 0.5d0))
        call MPI_Type_free(both, ierror)
    end subroutine

    ! The same calls as in_c.c makes. The first four on each communicator are its warm-up.
    subroutine mixed()
        integer :: round, value
        do i = 1, 3
            call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierror)
            do round = 1, 3
                path = merge('warm-up', 'shm    ', round == 1)
                call MPI_Barrier(comm, ierror)
                call confirm('Barrier', .true.)
                value = rank
                call MPI_Bcast(value, 1, MPI_INTEGER, last, comm, ierror)
                call confirm('Bcast', value == last)
                call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, comm, ierror)
                call confirm('Allreduce', value == last * ranks)
                call MPI_Reduce(rank, value, 1, MPI_INTEGER, MPI_MAX, 0, comm, ierror)
                call confirm('Reduce', rank /= 0 .or. value == last)
            end do
            call MPI_Comm_free(comm, ierror)
            call require(comm == MPI_COMM_NULL, 'the communicator was not freed')
        end do
    end subroutine

end program

! Associative but not commutative: the result is rank 0's operand.
subroutine keep_left(left, right, length, datatype)
    USE_MPI
#ifdef BINDING_mpi_f08
    use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
#endif
    implicit none
    INCLUDE_MPI
    integer :: length
    HANDLE(MPI_Datatype) :: datatype
#ifdef BINDING_mpi_f08
    type(c_ptr), value :: left, right
    integer, pointer :: from(:), to(:)
    call c_f_pointer(left, from, [length])
    call c_f_pointer(right, to, [length])
    to = from
#else
    integer :: left(length), right(length)
    right = left
#endif
    if (datatype /= MPI_INTEGER) error stop 'the operation was given another type'
end subroutine
