# SPDX-License-Identifier: MIT
$(call plugin,hosts,libsodium)
