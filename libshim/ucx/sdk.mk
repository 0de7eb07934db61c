# SPDX-License-Identifier: MIT
$(call plugin,ucx,ucx)
