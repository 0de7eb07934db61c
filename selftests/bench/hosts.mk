# SPDX-License-Identifier: GPL-2.0-only
hosts_FLAGS = $(MPI_FLAGS)
hosts_LIBS = $(MPI_LIBS) -lucp
