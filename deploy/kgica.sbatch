#!/bin/bash
# Runs a batch as a SLURM job:  sbatch kgica.sbatch analysis.toml
#
# Activate the environment that has kgica first; sbatch passes it on.
# With [cluster] kind = "slurm" this job is the client and scheduler, and submits the workers as jobs of their own.
# Without [cluster] the batch runs on this job's cores: raise --cpus-per-task.
# A job that is requeued or submitted again resumes from its checkpoints.
#
#SBATCH --job-name=kgica-run
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=12:00:00
#SBATCH --output=kgica-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:TERM@60
set -euo pipefail

# Workers would otherwise inherit this job's memory request.
unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU

# With exec, the signal before the time limit reaches kgica, which cancels its workers and frees the output folder.
exec kgica run "${1:?Name the TOML file of the batch.}" "${@:2}"
