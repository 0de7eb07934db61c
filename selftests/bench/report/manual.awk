# SPDX-License-Identifier: GPL-2.0-only
# Turns the lines of summary.awk into a table of the manual, where higher is always better. It needs
# format.awk.

function speed(ratio) {
	ratio = $8 == "<=" ? 1 / ratio : ratio
	return sprintf(ratio >= 100 ? "%.0f" : ratio >= 10 ? "%.1f" : "%.2f", ratio)
}

BEGIN {
	FS = "\t"
	add_row("Work done by Ferry\tCompared with\tSpeed\tRange\tSystem calls\tCopies")
}

# A share of a CPU is no speed.
$3 != "%" {
	range = $8 == "<=" ? speed($10) "-" speed($9) : speed($9) "-" speed($10)
	add_row($2 ($8 == "<=" ? " (*)" : "") "\t" $5 "\t" speed($7) "\t" range "\t" \
		($11 == "" ? "" : counts($11, $12)) "\t" ($13 == "" ? "" : counts($13, $14)))
	has_copies += $13 != ""
}

END {
	if (!has_copies)
		columns--
	print_rows("   ", " | ")
}
