! Spins in heat > smooth > solver::relax > an OpenMP region > a contained procedure.
module solver
  implicit none
contains
  subroutine relax(x)
    real(8), intent(inout) :: x
    !$omp parallel num_threads(2) firstprivate(x)
    call sweep(x) ! IN region
    !$omp end parallel
  contains
    subroutine sweep(y)
      real(8), volatile :: y
      do while (y > 0); y = y + 1; end do ! IN sweep
    end subroutine sweep
  end subroutine relax
end module solver

subroutine smooth(x)
  use solver
  real(8), intent(inout) :: x
  call relax(x) ! IN smooth
end subroutine smooth

program heat
  real(8) :: x = 1
  print *, "ready"
  flush (6)
  call smooth(x) ! IN heat
end program heat
