# SPDX-License-Identifier: GPL-2.0-only
# Sums up the rows of several runs. A line has the fields of a row, but with medians for figures,
# and with the lowest and the highest ratio for bounds. The peer's name and the counts are those of
# the run that has the median ratio.

# Sets order[] to the runs of the row, sorted by the field.
function sort_runs(row, field,    i, j) {
	for (i = 1; i <= runs[row]; i++) {
		for (j = i; j > 1 && value[row, order[j - 1], field] > value[row, i, field]; j--)
			order[j] = order[j - 1]
		order[j] = i
	}
}

function median_run(row, field) {
	sort_runs(row, field)
	return order[int(runs[row] / 2) + 1]
}

BEGIN { FS = OFS = "\t" }

$1 == "row" {
	peer = $5
	sub(/ over UCX$/, "", peer)
	if (!(($2, peer) in number))
		number[$2, peer] = ++rows
	row = number[$2, peer]
	line[row, ++runs[row]] = $0
	for (field = 4; field <= 7; field++)
		value[row, runs[row], field] = $field + 0
}

END {
	for (row = 1; row <= rows; row++) {
		$0 = line[row, median_run(row, 7)]
		$9 = value[row, order[1], 7]
		$10 = value[row, order[runs[row]], 7]
		$4 = value[row, median_run(row, 4), 4]
		$6 = value[row, median_run(row, 6), 6]
		print
	}
}
