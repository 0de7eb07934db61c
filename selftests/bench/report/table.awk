# SPDX-License-Identifier: GPL-2.0-only
# Lines up the rows that bench.h prints, and judges each by its bounds. It needs format.awk.

function bound(value) { return value > 0 ? $8 " " value : "-" }
function meets(value) { return value > 0 && ($8 == "<=" ? $7 <= value : $7 >= value) }

function result() {
	if ($9 > 0 && !meets($9))
		return "MISSED"
	if (meets($10))
		return "aim met"
	return $9 > 0 ? "met" : "-"
}

BEGIN {
	FS = "\t"
	add_row("Work\tFerry\tPeer\tIts figure\tRatio\tMust reach\tAim\tResult\tSystem calls\tCopies")
}

$1 == "row" {
	add_row($2 "\t" figure($4) " " $3 "\t" $5 "\t" figure($6) " " $3 "\t" figure($7) "\t" \
		bound($9) "\t" bound($10) "\t" result() "\t" counts($11, $12) "\t" counts($13, $14))
	counted += $11 != ""
	unknown += $11 == "?" || $13 == "?"
}

$1 == "machine" || $1 == "note" {
	if (!said[$2]++)
		notes = notes $2 ".\n"
}

END {
	print_rows("", "  ")
	printf "\n%s", notes
	if (counted)
		print "System calls for each operation, and copies of each byte, are Ferry's / the peer's."
	if (unknown)
		print "A ? was not counted: that needs root, and a kernel with kprobes and histograms."
}
