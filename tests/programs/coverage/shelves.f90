! shelves.f90: a module, and a procedure inside the program. Its comments are as in twins.cc.
module stock
    implicit none
    type crate ! The compiler makes procedures to copy and to finalise it.
        real, allocatable :: items(:)
    end type
contains
    function weigh(items) result(total)
        real, intent(in) :: items(:)
        real :: total
        total = sum(items) ! ran
    end function

    subroutine idle()
        print *, "idle" ! never
    end subroutine
end module

program shelves
    use stock
    implicit none
    real, allocatable :: items(:)
    allocate (items(3 + command_argument_count()), source=1.0) ! ran
    call show(weigh(items)) ! ran
    if (size(items) > 9) then
        call idle() ! never
    end if
contains
    subroutine show(total)
        real, intent(in) :: total
        print *, total ! ran
    end subroutine
end program
