! grids.f90: each kind of Fortran procedure writes to `table` a known number of times.
module grids
  implicit none
  private
  integer, volatile, public :: table(100)
  public :: smooth
contains
  subroutine private_step(i)
    integer, intent(in) :: i
    table(i) = 1
  end subroutine

  subroutine smooth(n)
    integer, intent(in) :: n
    integer :: i
    do i = 1, n
      call private_step(i)
    end do
    !$omp parallel do num_threads(2)
    do i = 1, 20
      table(i) = 2
    end do
  end subroutine
end module

subroutine external_step()
  use grids
  table(1) = 3
end subroutine

program demo
  use grids
  call smooth(10)
  call external_step()
  call contained()
contains
  subroutine contained()
    table(2) = 4
  end subroutine
end program
