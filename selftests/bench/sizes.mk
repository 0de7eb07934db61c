# SPDX-License-Identifier: GPL-2.0-only
sizes_FLAGS = $(MPI_FLAGS)
sizes_LIBS = $(MPI_LIBS)
