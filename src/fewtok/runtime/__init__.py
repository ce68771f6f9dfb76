"""What every part shares: errors, progress, atomic files, threads and compiled kernels."""
