# SPDX-License-Identifier: GPL-2.0-only
# Of a row and its twin "over UCX", keeps the one whose peer is faster. The two were measured at
# different times, and the machine drifts, so their ratios to Ferry decide and not their figures.

BEGIN { FS = "\t" }

$1 == "row" {
	peer = $5
	if (sub(/ over UCX$/, "", peer) && ($2, peer) in place) {
		twin = place[$2, peer]
		if ($8 == "<=" ? $7 > ratio[twin] : $7 < ratio[twin])
			line[twin] = $0
		next
	}
	place[$2, $5] = lines + 1
	ratio[lines + 1] = $7
}

{ line[++lines] = $0 }

END {
	for (i = 1; i <= lines; i++)
		print line[i]
}
