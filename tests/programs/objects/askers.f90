! askers.f90: prints the address of each block with the procedure that it must be named after.
module grids
  real(8), allocatable :: grid(:), shifted(:)
contains
  subroutine make_grid(n)
    allocate(grid(n))
    grid = 1
  end subroutine
  subroutine shift(n)
    shifted = cshift(grid, n)
  end subroutine
end module

program askers
  use grids
  real(8), allocatable :: own(:)
  n = 100 + command_argument_count()
  call make_grid(n)
  call shift(n / 3)
  allocate(own(n))
  print '(i0, a)', loc(grid), ' grids::make_grid'
  print '(i0, a)', loc(shifted), ' grids::shift'
  print '(i0, a)', loc(own), ' askers'
  call exit(0)
end program
