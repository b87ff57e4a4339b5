"""Where runs are carried out: in local processes, or on SLURM."""
