# SPDX-License-Identifier: GPL-2.0-only
# How the terminal and the manual show numbers and tables.

function figure(value) {
	return sprintf(value >= 100 ? "%.0f" : "%.3g", value)
}

function count(value) {
	if (value == "?")
		return value
	return value >= 10 ? sprintf("%.0f", value) : sprintf(value >= 0.1 ? "%.2g" : "%.3f", value) + 0
}

function counts(ferry, peer) {
	return ferry == "" ? "-" : count(ferry) " / " count(peer)
}

# Tabs divide the cells of the line.
function add_row(line,    field, i) {
	columns = split(line, field, "\t")
	rows++
	for (i = 1; i <= columns; i++) {
		cell[rows, i] = field[i]
		if (length(field[i]) > width[i])
			width[i] = length(field[i])
	}
}

function print_rows(indent, gap,    row, i) {
	for (row = 1; row <= rows; row++) {
		printf "%s", indent
		for (i = 1; i < columns; i++)
			printf "%-" width[i] "s%s", cell[row, i], gap
		print cell[row, columns]
	}
}
