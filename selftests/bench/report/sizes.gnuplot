# SPDX-License-Identifier: GPL-2.0-only
# Draws the benchmark "sizes" from the files ferry, own and ucx, which summary.awk has written. The
# caller sets the terminal and "machine".

# The work is "one message of NUMBER UNIT".
unit(name) = name eq "MiB" ? 2**20 : name eq "KiB" ? 2**10 : 1
bytes(work) = word(work, 4) * unit(word(work, 5))

set datafile separator tab
set title "Two ranks exchange one message\n{/*0.8 ".machine."}"
set xlabel "Size of the message"
set ylabel "MB/s in each direction"
set logscale x 2
set logscale y 10
set xrange [6:2**24 * 1.3]
set xtics ("8 B" 8, "64 B" 64, "512 B" 512, "4 KiB" 2**12, "32 KiB" 2**15, "256 KiB" 2**18, \
	"2 MiB" 2**21, "16 MiB" 2**24)
set grid linetype 1 linecolor "#dddddd"
set key bottom right
set style data linespoints

plot "ferry" using (bytes(strcol(2))):4 title "Ferry" \
		linewidth 2.5 pointtype 7 pointsize 0.6 linecolor "#d55e00", \
	"own" using (bytes(strcol(2))):6 title "Open MPI" \
		linewidth 1.5 pointtype 4 pointsize 0.6 linecolor "#0072b2", \
	"ucx" using (bytes(strcol(2))):6 title "Open MPI over UCX" \
		linewidth 1.5 pointtype 8 pointsize 0.7 linecolor "#009e73"
